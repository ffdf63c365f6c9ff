# L40S nodes: spot when it is available, and on-demand otherwise.
# They need a driver and a device plugin: see docs/guides/gpus.md.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: gpu-spot
spec: {}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu-spot
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: gpu-spot}
      requirements:
        - {key: karpenter.k8s.upcloud/instance-gpu-model, operator: In, values: [NVIDIA-L40S]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
      # For UpCloud volumes on these nodes, the DaemonSet csi-upcloud-node must tolerate this taint.
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
  limits:
    nvidia.com/gpu: 4
  disruption:
    consolidateAfter: 0s
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}
