package server

import "time"

// StopTimeout is how long a server gets to shut down before its power is cut.
const StopTimeout = 60 * time.Second

// Step is the next thing to do to a server that is being removed.
type Step int

// The steps of a teardown. The root disk is deleted last, in a separate call: UpCloud's
// option to delete disks with a server also deletes attached data volumes.
const (
	Wait Step = iota
	Stop
	Delete
)

// NextStep depends on the state alone, so a teardown can resume at any point.
func (s Server) NextStep() Step {
	switch s.State {
	case Started:
		return Stop
	case Stopped:
		return Delete
	default:
		return Wait
	}
}

// Drain is how far a node's pods are gone when its server is removed.
type Drain int

// The outcomes of a drain.
const (
	NotDrained Drain = iota
	// DrainedWithPodsLeft is a node that still runs a pod which tolerates the drain, such as a log shipper.
	DrainedWithPodsLeft
	Drained
)

// MayPowerOff reports whether the server may be stopped without a shutdown, which is much faster. That loses nothing once
// its pods are gone and it has no disk but the one that is deleted with it. s must not be from a listing.
func (s Server) MayPowerOff(drain Drain, root DiskID) bool {
	return drain == Drained && len(s.Disks) == 1 && s.Disks[0].ID == root
}
