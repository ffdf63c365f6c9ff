# Any plan without a GPU, packed for price. The limits fit within an account's 100 cores and 300 GiB.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: default
# The best value is often STARTER, UpCloud's entry tier. To leave it out:
# spec: {planFilter: {families: [CLOUDNATIVE, PREMIUM]}}
spec: {}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: best-value
  annotations:
    karpenter.k8s.upcloud/pack-for-price: "true"
spec:
  weight: 100
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.upcloud/instance-value, operator: In, values: [best]}
  limits:
    cpu: 32
    memory: 128Gi
  disruption:
    consolidateAfter: 0s
---
# For pods that no plan of the first pool can hold.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: any-size
  annotations:
    karpenter.k8s.upcloud/pack-for-price: "true"
spec:
  weight: 10
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements: []
  limits:
    cpu: 32
    memory: 128Gi
  disruption:
    consolidateAfter: 0s
