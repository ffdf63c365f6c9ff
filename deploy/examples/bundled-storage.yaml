# PREMIUM plans, whose price includes a MaxIOPS disk and a public address.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: bundled-storage
spec:
  planFilter:
    families: [PREMIUM]
    maxCPU: 8
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: bundled-storage
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: bundled-storage}
      requirements:
        # At least 50 GB of bundled disk.
        - {key: karpenter.k8s.upcloud/instance-storage-size, operator: Gte, values: ["50"]}
  limits:
    cpu: 32
  disruption:
    consolidateAfter: 0s
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}
