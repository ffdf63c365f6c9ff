package billing

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
)

// IsWellUsed reports whether pods request at least half of a node's allocatable CPU or memory.
func IsWellUsed(requested, allocatable capacity.Amounts) bool {
	return 2*requested[capacity.CPU] >= allocatable[capacity.CPU] || 2*requested[capacity.Memory] >= allocatable[capacity.Memory]
}

// shutdownTime is what the kubelet gives the pods that a drain leaves, once its server is shut down.
const shutdownTime = 30 * time.Second

// Drain is the longest grace period of a node's DaemonSet pods, and of its other pods.
type Drain struct {
	Daemons, Others time.Duration
	// NeedsShutdown is set if some pod outlasts the drain.
	NeedsShutdown bool
	// Limit is the node's terminationGracePeriod, if it has one.
	Limit *time.Duration
}

// Length is the longest that the pods may take to stop. DaemonSet pods are drained after the others, and the shutdown comes last.
func (d Drain) Length() time.Duration {
	length := d.Others + d.Daemons
	if d.Limit != nil {
		length = min(length, *d.Limit)
	}
	if d.NeedsShutdown {
		length += shutdownTime
	}
	return length
}
