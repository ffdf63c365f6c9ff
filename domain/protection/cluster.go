// Package protection decides which nodes may be removed, and how their pods are moved, so that no data, work or uptime is lost.
package protection

import "time"

// Node is a node with the pods that a drain would evict. DaemonSet, mirror, finished and terminating pods are not among them.
type Node struct {
	Name string
	Pods []*Pod
	// Unprotected is set if its NodePool asks for stock Karpenter's evictions.
	Unprotected bool
	IsSpot      bool
	Departure   Departure

	// LocalVolume names a bound PersistentVolume that only this node can use.
	LocalVolume string
	// ScaleDownDisabled is Cluster Autoscaler's annotation, and DoNotDisrupt is Karpenter's.
	ScaleDownDisabled, DoNotDisrupt bool

	// ForcedFrom is when the NodePool's terminationGracePeriod begins to bound the waits for drift or expiry. It is zero if it never does.
	ForcedFrom             time.Time
	TerminationGracePeriod time.Duration

	// The back-offs follow a move that has failed.
	PriceBackOff, ReplacementBackOff time.Time
}

// IsForced reports whether the node's pods may hold up its drain for a limited time, and no longer its removal.
func (n *Node) IsForced(now time.Time) bool {
	return !n.ForcedFrom.IsZero() && !now.Before(n.ForcedFrom)
}

// Departure is how near a node is to its removal.
type Departure int

// The steps towards a removal.
const (
	Stays Departure = iota
	// AboutToLeave is a node that has drifted, is cordoned, or is empty near the end of its paid time.
	AboutToLeave
	// Leaving is a node that has been chosen for removal, or is being drained.
	Leaving
)

// Consent is the value of Cluster Autoscaler's annotation safe-to-evict.
type Consent int

// The values.
const (
	NotStated Consent = iota
	SafeToEvict
	NotSafeToEvict
)

// Pod is a pod that has not finished.
type Pod struct {
	// Name has the form namespace/name.
	Name string
	// Node is nil for a pending pod, and Workload for a pod with no owner.
	Node     *Node
	Workload *Workload

	Created time.Time
	// ReadySince is zero unless the pod is Ready. Started is when its node accepted it.
	Started, ReadySince time.Time
	IsTerminating       bool

	Consent                        Consent
	RunsToCompletion, DoNotDisrupt bool
	// IsStateful is set if it belongs to a StatefulSet or has a volume claim.
	IsStateful bool
	// UsesNodeDisk is set if one of its PersistentVolumes is a path on whichever node runs it.
	UsesNodeDisk bool
	// ToleratesDrain is set if the pod can be bound to a node that is leaving.
	ToleratesDrain bool
	// IsTied is set if the pod can run only on the same node as some other pods.
	IsTied bool

	// Released is when the pod was taken out of its ReplicaSet, so that a successor starts. It is zero for any other pod.
	Released time.Time
	// StaysUntil is set if the pod replaces one that was moved.
	StaysUntil time.Time
}

// IsReleased reports whether the pod waits for its successor.
func (p *Pod) IsReleased() bool { return !p.Released.IsZero() }

// ReplacesMovedPod is known for as long as that keeps the pod where it is.
func (p *Pod) ReplacesMovedPod() bool { return !p.StaysUntil.IsZero() }

func (p *Pod) isReady() bool { return !p.ReadySince.IsZero() && !p.IsTerminating }

// EndsOnItsNode reports whether the pod's work would be lost if it were evicted.
func (p *Pod) EndsOnItsNode() bool {
	return p.Consent != SafeToEvict && !p.IsReleased() && (p.Workload == nil || p.RunsToCompletion)
}

// Workload is whatever creates a pod again. For the pods of a ReplicaSet, that is the ReplicaSet's owner.
type Workload struct {
	// ID is unique. Name is for people, such as "Deployment shop/web".
	ID, Name string
	// Pods includes those that are pending, terminating or released.
	Pods       []*Pod
	Succession Succession

	// The other fields are known only for a Deployment.
	Replicas int
	// MinReady is how long a pod must be Ready before it counts. ProgressDeadline is how long it may take to get there.
	MinReady, ProgressDeadline time.Duration
}

// Succession says whether a workload can run a pod's successor beside that pod.
type Succession int

// The kinds of succession.
const (
	// NoSurge is any workload but a Deployment that allows a surge and has no volume that only one node can use.
	NoSurge Succession = iota
	Surge
	// InRollout, CreatesNoPods and Unreadable are Deployments that can start no successor now.
	InRollout
	CreatesNoPods
	Unreadable
)
