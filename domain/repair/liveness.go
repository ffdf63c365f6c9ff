package repair

import (
	"cmp"
	"time"
)

const (
	// JoinDeadline is how long a server has to register. It comes just before
	// Karpenter's own 15 minutes, after which the NodeClaim would be deleted with no reason given.
	JoinDeadline = 14 * time.Minute
	// GPUDeadline is how long after it registers a GPU node may take to report a GPU.
	GPUDeadline = 30 * time.Minute
	// LaunchFailuresToPause is how many nodes of a NodeClass may fail to start in a row.
	LaunchFailuresToPause = 3
)

// InitializationDeadline is how long after it registers a node has to become
// usable. A short toleration does not shorten it: a slow first boot is not a failure.
func InitializationDeadline(toleration time.Duration) time.Duration {
	return max(toleration, GPUDeadline)
}

// Startup is a node's progress since its launch or its last reboot.
type Startup struct {
	Created time.Time
	// Registered is zero until the node has joined.
	Registered time.Time
	// RebootChanged is when the last reboot began or, if Rebooting is false, when it ended. It is zero if there was none.
	RebootChanged time.Time

	Rebooting, Initialized, HasGPU bool
}

// Goal is what a node must reach by a deadline.
type Goal int

// The goals.
const (
	// NoGoal means that the node has started, and no deadline applies.
	NoGoal Goal = iota
	// Join is to register with the cluster.
	Join
	// RecoverFromReboot is to be Ready again.
	RecoverFromReboot
	// Initialize is to become usable and, on a GPU plan, to report a GPU.
	Initialize
)

// Deadline returns the node's next goal, and when it is due.
func (s Startup) Deadline(toleration time.Duration) (Goal, time.Time) {
	// A node initializes again after a reboot.
	since := cmp.Or(s.RebootChanged, s.Registered)
	switch {
	case s.Registered.IsZero():
		return Join, s.Created.Add(JoinDeadline)
	case s.Rebooting:
		return RecoverFromReboot, since.Add(RebootTimeout(toleration))
	// Core calls a GPU node initialized without a GPU if no pod requested one.
	case s.HasGPU:
		return Initialize, since.Add(GPUDeadline)
	case !s.Initialized:
		return Initialize, since.Add(InitializationDeadline(toleration))
	}
	return NoGoal, time.Time{}
}

// Progress is how far a server got towards being a node.
type Progress string

// The steps of a start, in order.
const (
	Created              Progress = "created"
	Started              Progress = "started"
	CertificateRequested Progress = "asked for a certificate"
	Registered           Progress = "registered"
)

// Advice says where to look when a server got no further.
func (p Progress) Advice() string {
	switch p {
	case Created:
		return "UpCloud did not start it; a private template can be slow to clone"
	case Started:
		return "check that the template is a UKS one, that the userData script finishes, that kubeletArgs are valid, and that the server can reach the control plane"
	case CertificateRequested:
		return "check `kubectl get csr` for a request that was denied or never signed, and that the template's container runtime works"
	default:
		return "check the network plugin, the cloud controller and any start-up taint"
	}
}
