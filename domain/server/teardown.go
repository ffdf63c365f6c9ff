package server

import "time"

// StopTimeout is how long a server gets to shut down before its power is cut.
const StopTimeout = 60 * time.Second

// Drain is how far a node's pods are gone when its server is removed.
type Drain int

// The outcomes of a drain.
const (
	NotDrained Drain = iota
	// DrainedWithPodsLeft is a node that still runs a pod which tolerates the drain, such as a log shipper.
	DrainedWithPodsLeft
	Drained
)

// StopMode is how a server is stopped.
type StopMode int

// The modes.
const (
	// SoftStop is a shutdown. The power is cut after StopTimeout.
	SoftStop StopMode = iota
	// HardStop cuts the power at once, which is much faster.
	HardStop
)

// StopMode is HardStop if that loses nothing: the server's pods are gone, and it has no disk but the one that is deleted with it.
// s must not be from a listing.
func (s Server) StopMode(drain Drain, root DiskID) StopMode {
	if drain == Drained && len(s.Disks) == 1 && s.Disks[0].ID == root {
		return HardStop
	}
	return SoftStop
}
