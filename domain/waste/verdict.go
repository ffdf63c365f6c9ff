// Package waste is the circuit breaker for wasted purchases. Every server costs at least
// one billed hour, so a fault that makes Karpenter replace servers in a loop must be stopped.
package waste

import "time"

// MaxAge is the age up to which a server can turn out to be wasted.
const MaxAge = 10 * time.Minute

// Removal is why a server is being removed.
type Removal int

// The causes of a removal.
const (
	NotRemoved Removal = iota
	// Fault is a node that failed to start, became unhealthy, or whose server was stopped or deleted.
	Fault
	Drift
	Expiry
	// SpotReclaim and Rollout say nothing about whether purchases work. Rollout is a planned replacement,
	// such as one for a new boot template or for a DaemonSet.
	SpotReclaim
	Rollout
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

// Server is a server that was bought for some pods.
type Server struct {
	// Age counts until the removal or the fault began, or else until now.
	Age     time.Duration
	Removal Removal
	// Initialized is set if the node became usable. Healthy is set if it is Ready and has not drifted.
	Initialized, Healthy bool
	// Needed is set if some of its pods are pending, or are on this server and so are about to be.
	Needed bool
}

// Outcome follows from the server's age and its removal.
func (s Server) Outcome() Outcome {
	switch s.Removal {
	case Fault, Drift, Expiry:
		if s.Needed && (s.Age < MaxAge || !s.Initialized) {
			return Wasted
		}
	case Voluntary:
		if s.Initialized && s.Healthy {
			return Useful
		}
	case NotRemoved:
		if s.Initialized && s.Healthy && s.Age >= MaxAge {
			return Useful
		}
	case SpotReclaim, Rollout:
	}
	return Undecided
}

// Node is a node that has joined, at a time when a pod that it was bought for needs yet another node.
type Node struct {
	SinceRegistration time.Duration
	// HasOwnPods is set if it has, or is about to get, pods of the same workload. HasOtherPods counts any other pods but those of DaemonSets.
	HasOwnPods, HasOtherPods bool
	// RejectsPod is set if a taint, a label or the node's size keeps the pod away, however empty the node is.
	RejectsPod bool
}

// IsWasted is false for a node whose room other pods have taken.
func (n Node) IsWasted() bool {
	return n.SinceRegistration < MaxAge && !n.HasOwnPods && (n.RejectsPod || !n.HasOtherPods)
}
