# GPU nodes, on demand. They need a driver and a device plugin: see docs/guides/gpus.md.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: gpu
spec: {}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: gpu}
      requirements:
        # GPU plans are offered only to a NodePool that requests them.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [GPU]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      # Prevents GPU nodes from being launched for pods that need no GPU.
      # For UpCloud volumes on these nodes, the DaemonSet csi-upcloud-node must tolerate it.
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
  limits:
    nvidia.com/gpu: 4
  disruption:
    consolidateAfter: 0s
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}
