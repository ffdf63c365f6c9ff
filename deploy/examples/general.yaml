# Any plan without a GPU. The limits fit an account quota of 100 cores and 300 GiB.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: default
spec:
  # Closes SSH, the NodePorts and pods' host ports to the internet, also on nodes of older versions.
  # UpCloud's load balancers use the private network, and still work.
  # To allow SSH from one network: {allow: [{ports: "22", from: 203.0.113.0/24}]}
  firewall: {}
  # The best value is often STARTER, UpCloud's entry tier. To leave it out:
  # planFilter: {families: [CLOUDNATIVE, PREMIUM]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements: []
  limits:
    cpu: 64
    memory: 256Gi
  disruption:
    consolidateAfter: 0s
    # Under Karpenter's default of 10% for all reasons, an empty node can wait for its turn into another billed hour.
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}
