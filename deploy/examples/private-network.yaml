# Nodes with no public address. The cluster's network needs a NAT gateway, and
# must offer it as the default route by DHCP.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: private
spec:
  publicNetworkAccess: false
  storage:
    encrypted: true
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: private
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: private}
      requirements: []
  limits:
    cpu: 64
  disruption:
    consolidateAfter: 0s
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}
