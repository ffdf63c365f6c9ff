package rebalance

import (
	"math"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// Scope says which of a NodePool's nodes are rebalanced.
type Scope int

// The scopes.
const (
	// NewNodes is the default. It leaves out the nodes of older versions and of other providers, so that an upgrade replaces none.
	NewNodes Scope = iota
	AllNodes
	NoNodes
)

// Covers takes whether the node was launched by a version that can rebalance.
func (s Scope) Covers(isNew bool) bool { return s == AllNodes || s == NewNodes && isNew }

// maxBackOffPeriods is the longest back-off.
const maxBackOffPeriods = 24

// BackOff keeps a node out of moves for a while. It is stored on NodeClaims, so its JSON never changes.
type BackOff struct {
	// Attempts counts the moves that were started for the node. A node that is still there has seen them all fail.
	Attempts int       `json:"attempts,omitempty"`
	Until    time.Time `json:"until"`
}

// AfterAttempt is stored before a move starts, so that it also applies if the controller crashes.
// It lasts half a billing period at first, and doubles.
func (b BackOff) AfterAttempt(period billing.Period, now time.Time) BackOff {
	attempts := max(0, b.Attempts) + 1
	periods := min(maxBackOffPeriods, math.Ldexp(0.25, attempts))
	return BackOff{Attempts: attempts, Until: now.Add(time.Duration(periods * float64(period)))}
}

// AfterFailedDrift is the back-off of a drifted node whose successors have failed: five minutes at first, and four hours at most.
func (b BackOff) AfterFailedDrift(now time.Time) BackOff {
	return b.AfterAttempt(billing.Period(10*time.Minute), now)
}

// ForReplacement keeps a node that a move has launched out of the next move for half a billing period.
// If its pods land elsewhere than planned, servers are then not bought again and again.
func ForReplacement(period billing.Period, now time.Time) BackOff {
	return BackOff{Until: now.Add(time.Duration(period) / 2)}
}

// ForFirstStep keeps the new node of a move in steps from being made smaller before the later steps have filled it.
// It counts as an attempt, because only that holds back consolidation too.
func ForFirstStep(period billing.Period, now time.Time) BackOff {
	return BackOff{Attempts: 1, Until: LastStepBy(period, now)}
}

// Allows reports whether the node may be part of a move.
func (b BackOff) Allows(now time.Time) bool { return !now.Before(b.Until) }

// Pod is what decides how much a pod's eviction costs.
type Pod struct {
	HasVolume, IsOnlyReplica bool
	// RunsToCompletion is set for a pod that loses its work when it is evicted.
	RunsToCompletion bool
}

// IsSensitive reports whether the pod's users would notice its eviction.
func (p Pod) IsSensitive() bool { return p.HasVolume || p.IsOnlyReplica || p.RunsToCompletion }
