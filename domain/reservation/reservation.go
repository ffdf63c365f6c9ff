// Package reservation decides when a new node is kept for the pods that it was launched for, and for how long.
package reservation

import "time"

const (
	// lifetime counts from the creation of the NodeClaim. Only a replacement whose pods could get no other node outlasts it.
	lifetime = 15 * time.Minute
	// daemonSetDeadline and podDeadline are how long a usable node waits for such a pod to be bound.
	daemonSetDeadline = 30 * time.Second
	podDeadline       = 30 * time.Second
	// bootTime is more than a pending pod waits for a node of its own.
	bootTime = 3 * time.Minute
)

// Hold says when a usable node still waits for pods that have not been evicted yet. The values are stored.
//
// An evicted pod gets its toleration only once it is pending. By then kube-scheduler has bound it to any other node that has room.
// So a node waits only if that is the smaller harm.
type Hold string

// The holds.
const (
	// Always is for several nodes whose pods could take each other's room.
	Always Hold = ""
	// NearLimits is while other pods wait, or while the limits allow no further such node.
	NearLimits Hold = "near-limits"
	// BeforeDrain is while other pods wait. The drain begins only afterwards, because no other node must get the pods.
	BeforeDrain Hold = "before-drain"
)

// DelaysDrain reports whether the drain must still wait for a replacement that is reserved.
func (h Hold) DelaysDrain(usableFor time.Duration) bool {
	// A node that nothing holds has been opened by then.
	const openingTime = 3 * time.Second
	return h == BeforeDrain || h == NearLimits && usableFor < openingTime
}

// Pressure is how near a node's NodePool is to its limits, its spend limits, the quota and the node cap.
type Pressure int

// The levels.
const (
	HasHeadroom Pressure = iota
	// NoHeadroom allows no further such node.
	NoHeadroom
	OverLimit
)

// Move is how far the move is for which a node was launched.
type Move int

// The steps.
const (
	NoMove Move = iota
	// BeforeItsDrain and Abandoned are while a node that it replaces is not being deleted.
	BeforeItsDrain
	Abandoned
	Draining
)

// Reservation is what is known about a new node that is kept for the pods that it was launched for.
type Reservation struct {
	Created time.Time
	// Usable is when the node was initialized, or when the controller started if that was later. It is zero until the node is initialized.
	Usable   time.Time
	Hold     Hold
	Pressure Pressure
	Move     Move

	// LacksDaemonSetPod is set if a DaemonSet that does not tolerate the reservation has no pod on the node yet.
	LacksDaemonSetPod bool
	// HasPodToBind is set if a pending pod tolerates the reservation.
	HasPodToBind bool
	// HasPodToEvict is set if a pod of a planned shape is still on a node that is being replaced, and has no pending successor.
	HasPodToEvict bool
	// HasLostPod is set if a planned pod is missing, and one of its workloads has just lost a pod.
	HasLostPod bool
	// NewestPendingPod is when the newest pending pod of a planned shape was created. It is zero if there is none.
	NewestPendingPod time.Time
	// IsContested is set if a pending pod of another shape fits on the node.
	IsContested bool
	// AttractsStray is set if a pod fits on the node whose own node is still starting, and which must be with or apart from other pods.
	AttractsStray bool
}

// Admission says which pods a reserved node takes.
type Admission int

// The steps of a reservation, in order.
const (
	// AdmitDaemonSets comes first, because the other pods may need a DaemonSet's device plugin or storage driver.
	AdmitDaemonSets Admission = iota + 1
	AdmitPlannedPods
	// AdmitAll is the end of the reservation.
	AdmitAll
)

// Admission returns the step that the reservation is at.
func (r Reservation) Admission(now time.Time) Admission {
	switch {
	case r.Move == Abandoned && r.Pressure == OverLimit:
		// A pod that ran there would keep the use above the limit for good.
		return AdmitPlannedPods
	case r.hasExpired(now):
		return AdmitAll
	case r.LacksDaemonSetPod && r.usableFor(now) < daemonSetDeadline:
		return AdmitDaemonSets
	case r.Move == BeforeItsDrain && r.Pressure == OverLimit && r.Hold != BeforeDrain:
		// The move may still be given up.
		return AdmitPlannedPods
	case r.AttractsStray || r.awaitsEviction(now) || r.awaitsRecreation() || r.awaitsBinding(now):
		return AdmitPlannedPods
	}
	return AdmitAll
}

func (r Reservation) hasExpired(now time.Time) bool {
	return now.Sub(r.Created) >= lifetime && (r.Usable.IsZero() || r.Pressure == HasHeadroom)
}

func (r Reservation) usableFor(now time.Time) time.Duration {
	if r.Usable.IsZero() {
		return 0
	}
	return now.Sub(r.Usable)
}

func (r Reservation) awaitsEviction(now time.Time) bool {
	switch {
	case !r.HasPodToEvict:
		return false
	case r.Usable.IsZero() || r.Hold == Always:
		return true
	case r.Hold == BeforeDrain:
		// Away from a limit, a pod that waits for longer cannot run here either.
		return r.IsContested && (r.Pressure != HasHeadroom || r.usableFor(now) < bootTime)
	}
	return r.IsContested || r.Pressure != HasHeadroom
}

// awaitsRecreation covers the time in which a planned pod has stopped, and the next does not exist yet.
func (r Reservation) awaitsRecreation() bool {
	return r.HasLostPod && r.NewestPendingPod.IsZero() && (r.IsContested || r.Pressure != HasHeadroom)
}

// awaitsBinding is false for a pod with no toleration, once no other pod could take its room. It may never get one.
// The pods of a move to several nodes could always take each other's room.
func (r Reservation) awaitsBinding(now time.Time) bool {
	waited := r.usableFor(now)
	if r.LacksDaemonSetPod {
		waited -= daemonSetDeadline
	}
	hasPendingPod := !r.NewestPendingPod.IsZero()
	if hasPendingPod && (r.Move != NoMove || r.HasLostPod) {
		waited = min(waited, now.Sub(r.NewestPendingPod))
	}
	isContested := r.IsContested || r.Move != NoMove && r.Hold == Always
	return waited < podDeadline && (r.HasPodToBind || hasPendingPod && (r.Usable.IsZero() || isContested))
}

// PlacementMatters reports whether kube-scheduler could leave a pod without room, by putting others where they were not planned.
// It takes the number of nodes that are starting, and the number of shapes of the pods that wait for them.
func PlacementMatters(nodes, shapes int) bool { return nodes > 1 && shapes > 1 }
