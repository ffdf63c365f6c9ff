// Package reservation decides when a new node is kept for the pods that it was launched for, and for how long.
package reservation

import "time"

// A reservation ends by these deadlines, whatever it waits for.
const (
	// reservationLifetime counts from the creation of the NodeClaim.
	reservationLifetime = 15 * time.Minute
	// podDeadline and daemonSetDeadline count from when the node is initialized.
	podDeadline       = 5 * time.Minute
	daemonSetDeadline = 30 * time.Second
	// tolerationDeadline is how long a pending pod may take to get its toleration. Provisioning runs every 10 seconds.
	tolerationDeadline = 30 * time.Second
)

// Reservation is what is known about a new node that is kept for the pods that it was launched for.
type Reservation struct {
	Created time.Time
	// Initialized is zero until the node is.
	Initialized time.Time
	// IsReplacement is set if the node is launched in place of others. It has no podDeadline,
	// because core drains those only once all their replacements are initialized.
	IsReplacement bool

	// LacksDaemonSetPod is set if a DaemonSet that does not tolerate the reservation has no pod on the node yet.
	LacksDaemonSetPod bool
	// HasPodToBind is set if a pending pod tolerates the reservation.
	HasPodToBind bool
	// HasPodToEvict is set if a pod of a planned shape is still on a node that is being replaced.
	HasPodToEvict bool
	// PodWithoutToleration is when the newest pending pod of a planned shape that lacks the toleration was created.
	PodWithoutToleration time.Time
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
	var usableFor time.Duration
	if !r.Initialized.IsZero() {
		usableFor = now.Sub(r.Initialized)
	}
	tolerationIsDue := !r.PodWithoutToleration.IsZero() && min(usableFor, now.Sub(r.PodWithoutToleration)) < tolerationDeadline
	switch {
	case now.Sub(r.Created) >= reservationLifetime:
		return AdmitAll
	case usableFor >= podDeadline && !r.IsReplacement:
		return AdmitAll
	case r.LacksDaemonSetPod && usableFor < daemonSetDeadline:
		return AdmitDaemonSets
	case r.HasPodToBind || r.HasPodToEvict || tolerationIsDue:
		return AdmitPlannedPods
	}
	return AdmitAll
}

// PlacementMatters reports whether kube-scheduler could leave a pod without room, by putting others where they were not planned.
// It takes the number of nodes that are starting, and the number of shapes of the pods that wait for them.
func PlacementMatters(nodes, shapes int) bool { return nodes > 1 && shapes > 1 }
