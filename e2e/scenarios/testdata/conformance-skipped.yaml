# Each spec of Karpenter's suites that `make conformance` does not run, and why.

Disruption Repair Kubelet conditions Conditions Node Ready False: >-
  It skips itself for every provider but kwok, since a kubelet would reset the condition that it sets.
Disruption Repair Kubelet conditions Conditions Node Ready Unknown: >-
  It skips itself for every provider but kwok, since a kubelet would reset the condition that it sets.

Regression Integration DaemonSet should correctly account for host ports of uncached daemonset pods targeting different instance types: >-
  It needs an arm64 node, and every UpCloud plan is x86-64.

Regression DefaultTopologySpreadConstraints should provision a node per pod for a workload its owner is the selector for: >-
  It needs nodes in four zones, and a UKS cluster has one.
Regression DefaultTopologySpreadConstraints should provision a node per pod for a workload a Service is the selector for: >-
  It needs nodes in four zones, and a UKS cluster has one.
Regression DefaultTopologySpreadConstraints should default only the pods in a batch that declare no constraints of their own: >-
  It needs nodes in four zones, and a UKS cluster has one.
