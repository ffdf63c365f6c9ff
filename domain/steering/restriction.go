package steering

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// suitedFactor is how many times its own cheapest plan an expensive node may cost, for a pod that cannot be moved.
const suitedFactor = 2

// MaxWait is longer than a pod waits for a node of its own. A restriction gives way to a pod that has waited so long.
const MaxWait = 4 * time.Minute

// Suits reports whether a pod that cannot be moved may run on an expensive node. own is the price of the cheapest plan that holds the pod.
// A pod that needs much less would keep the node long after the pods that need it have ended.
func Suits(node, own pricing.Rate) bool { return node <= suitedFactor*own }

// StaysAnyway takes the requests of an expensive node's pods that can be moved. If they alone use it well, no other pod is what keeps it.
func StaysAnyway(movable, allocatable capacity.Amounts) bool {
	return billing.IsWellUsed(movable, allocatable)
}

// ExpensiveNode is a running node that may be restricted to the pods that suit it, and that does not stay anyway.
type ExpensiveNode struct {
	IsRestricted bool
	// LacksDaemonSetPod is set if a DaemonSet that does not tolerate the restriction has no pod on it.
	LacksDaemonSetPod bool
	// IsNeeded is set if it has room for a pending pod that gets no other node.
	IsNeeded bool
	// AwaitsPods is set if pods are planned for it.
	AwaitsPods bool
}

// NeedsRestriction reports whether the node should have the hard taint. A restriction does not begin while pods are on their way.
func (n ExpensiveNode) NeedsRestriction() bool {
	if n.LacksDaemonSetPod || n.IsNeeded {
		return false
	}
	return n.IsRestricted || !n.AwaitsPods
}
