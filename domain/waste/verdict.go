// Package waste is the circuit breaker for wasted purchases. Every server costs at least
// one billed hour, so a fault that makes Karpenter replace servers in a loop must be stopped.
package waste

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// startTime is how long after its registration a node can turn out to be of no use to its pods.
const startTime = 10 * time.Minute

// YoungAge is the age below which a server's loss wastes paid time. A loop of older servers at most doubles the bill.
func YoungAge(period billing.Period) time.Duration { return max(time.Duration(period), startTime) }

// Removal is why a server is being removed.
type Removal int

// The causes of a removal.
const (
	NotRemoved Removal = iota
	// Lost is a fault, drift or expiry.
	Lost
	// Expected is a spot reclaim or a planned replacement, such as for a new boot template. It says nothing about whether purchases work.
	Expected
	// Voluntary is consolidation, or a deletion by an operator.
	Voluntary
)

// Outcome is what is known about a purchase.
type Outcome int

// The outcomes.
const (
	Undecided Outcome = iota
	Useful
	Wasted
)

// Server is a server that was bought for some pods, or for a static NodePool.
type Server struct {
	// IsYoung is as of when the removal or the fault began, or else as of now.
	IsYoung bool
	Removal Removal
	// Initialized is set if the node became usable. Healthy is set if it is Ready and has not drifted.
	Initialized, Healthy bool
	// Needed is set if another server would be bought in its place.
	Needed bool
}

// Outcome follows from the server's age and its removal.
func (s Server) Outcome() Outcome {
	works := s.Initialized && s.Healthy
	switch {
	case s.Removal == Lost && s.Needed && (s.IsYoung || !s.Initialized):
		return Wasted
	case s.Removal == Voluntary && works, s.Removal == NotRemoved && works && !s.IsYoung:
		return Useful
	}
	return Undecided
}

// Node is a young node that has joined, at a time when a pod that it was bought for needs yet another node.
type Node struct {
	SinceRegistration time.Duration
	// HasOwnPods is set if it has, or is about to get, any of the pods that it was bought for.
	// IsTaken is set if other pods have its room. HadPods is set if any pod was ever bound to it. DaemonSets never count.
	HasOwnPods, IsTaken, HadPods bool
	IsCordoned                   bool
	// HasDied is set if it is no longer Ready, or has a taint that evicts the pod.
	HasDied bool
	// RejectsPod is set if a taint, a label or the node's size keeps the pod away, however empty the node is.
	RejectsPod bool
	// PodIsNewer is set if the pod was created after the purchase.
	PodIsNewer bool
	// IsForBuffer is set if the pod stands for a replica of a CapacityBuffer. The node's work is then to stay open to it.
	IsForBuffer bool
}

// IsWasted is true if the node has died, or has done none of the work that it was bought for.
func (n Node) IsWasted() bool {
	isDrained := n.IsCordoned && (n.HadPods || n.IsForBuffer)
	mayHaveWorked := n.HadPods && n.PodIsNewer || n.SinceRegistration >= startTime
	switch {
	case n.HasOwnPods || isDrained:
		return false
	case n.HasDied, n.IsForBuffer && n.RejectsPod:
		return true
	}
	return !mayHaveWorked && (n.RejectsPod || !n.IsTaken)
}
