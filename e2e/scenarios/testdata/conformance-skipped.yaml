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

Regression CapacityTypeClasses should launch a node for a NodePool that requires a provider-defined capacity type: >-
  It skips itself for every provider but kwok, whose capacity type it uses.
Regression CapacityTypeClasses should replace an underutilized node with a cheaper node of the same capacity type: >-
  It skips itself for every provider but kwok, whose capacity type it uses.
"Regression TopologySpread should only count topology domains from NodePools compatible with the pod (Issue #2623)": >-
  It skips itself for every provider but kwok, whose zones it uses.

Disruption VPAPrediction should size drift replacement using VPA predictions rather than current requests: >-
  It needs the feature gate PredictionEnabled, which is refused.
Disruption VPAPrediction should use VPA predictions for both workload and daemonset when sizing replacement: >-
  It needs the feature gate PredictionEnabled, which is refused.
Disruption VPAPrediction should include pod overhead in VPA prediction when sizing replacement: >-
  It needs the feature gate PredictionEnabled, which is refused.
Disruption VPAPrediction should include startup boost in VPA prediction when sizing replacement: >-
  It needs the feature gate PredictionEnabled, which is refused.
Disruption VPAPrediction should size drift replacement for a Job's higher VPA prediction and run the recreated pod on it: >-
  It needs the feature gate PredictionEnabled, which is refused.
Disruption VPAPrediction should block consolidation when VPA predicts more than a cheaper node can fit: >-
  It needs the feature gate PredictionEnabled, which is refused.
Disruption VPAPrediction should consolidate when VPA predicts less than the current requests: >-
  It needs the feature gate PredictionEnabled, which is refused.
