# Any plan without a GPU. Each pod gets the cheapest that fits.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: default
spec: {}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements:
        # Large plans cost more a core, and Karpenter fills the largest that it may.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Lte, values: ["16"]}
  limits:
    cpu: 64
    memory: 256Gi
  disruption:
    consolidateAfter: 0s
