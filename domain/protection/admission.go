package protection

import (
	"slices"
	"time"
)

// maxCordon is how long a drifted node that waits for its pods to end takes no others.
const maxCordon = 24 * time.Hour

// Admission says which new pods a node takes before it leaves.
type Admission int

// The kinds of admission.
const (
	AnyPod Admission = iota
	// LastResort takes a pod only if no other node has room.
	LastResort
	// NoPod takes only the pods of DaemonSets.
	NoPod
)

// RemovalState is what says whether a node is about to leave.
type RemovalState struct {
	// IsDrifted is set if the node has drifted, and its NodePool's budgets allow a replacement.
	IsDrifted bool
	// FirstCordoned is zero until the node first takes no pod.
	FirstCordoned time.Time
	// AwaitsPods is set if the drifted node waits for pods to end, or has done so. New pods would begin the wait again.
	AwaitsPods bool
	// IsNeeded is set if it has room for a pending pod for which no other node can be launched.
	IsNeeded bool
	// IsEmptyAndNearlyDue is set if the node will be removed as its paid time ends, and that is soon.
	IsEmptyAndNearlyDue bool
}

// Admission keeps a stream of Jobs from holding a drifted node for ever, and other pods from being evicted twice.
func (o RemovalState) Admission(now time.Time) Admission {
	mayCordon := o.FirstCordoned.IsZero() || now.Sub(o.FirstCordoned) < maxCordon
	switch {
	case o.IsDrifted && o.AwaitsPods && !o.IsNeeded && mayCordon:
		return NoPod
	case o.IsDrifted || o.IsEmptyAndNearlyDue:
		return LastResort
	}
	return AnyPod
}

// AwaitsPods reports whether the node's replacement waits for pods that will end, and for nothing that lasts.
func (n *Node) AwaitsPods(now time.Time) bool {
	return n.LocalVolume == "" && !n.IsForced(now) && slices.ContainsFunc(n.Pods, (*Pod).EndsOnItsNode)
}
