// Package backoff decides how long to wait before something that failed is tried again.
package backoff

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

// Cause is why something failed: a fault.Kind, or one of the causes below.
// Its text is a valid condition reason.
type Cause string

// The causes that are not failures of a call.
const (
	// Reclaimed is a spot interruption: UpCloud reclaimed the server.
	Reclaimed Cause = "SpotReclaimed"
	// NodesFailToJoin is a NodeClass whose servers are made, and then never become working nodes.
	NodesFailToJoin Cause = "NodesFailToJoin"
	// WastedPurchases is a NodePool or a workload whose servers are bought, and then are of no use.
	WastedPurchases Cause = "WastedPurchases"
	// HeldByScheduler is pods that another scheduler leaves pending although they have room.
	HeldByScheduler Cause = "HeldByScheduler"
	// CreateKeepsFailing is a plan whose create requests get no usable answer, and make no server.
	CreateKeepsFailing Cause = "CreateKeepsFailing"
	// SpendLimitReached and InvalidSpendLimit have no back-off. They last until there is room, or the limit is corrected.
	SpendLimitReached Cause = "SpendLimitReached"
	InvalidSpendLimit Cause = "InvalidSpendLimit"
)

// limits are short if a retry is free and the cause is usually temporary. They are long
// if the cause needs an operator, or if a retry is billed for an hour.
func (c Cause) limits() (first, longest time.Duration) {
	switch c {
	case Cause(fault.Busy):
		return 2 * time.Second, 16 * time.Second
	case Cause(fault.Outage), Cause(fault.NotSent), Cause(fault.NoCredential):
		return 10 * time.Second, 2 * time.Minute
	case Cause(fault.BadToken):
		return 15 * time.Second, time.Minute
	case Cause(fault.OverQuota):
		return time.Minute, 5 * time.Minute
	case Cause(fault.OutOfCredit), Cause(fault.NoAddress), Cause(fault.NoHost):
		return time.Minute, 10 * time.Minute
	case Cause(fault.Denied):
		return 2 * time.Minute, 15 * time.Minute
	case Cause(fault.SoldOut), CreateKeepsFailing:
		return 3 * time.Minute, 15 * time.Minute
	case Reclaimed:
		return 10 * time.Minute, time.Hour
	case WastedPurchases:
		return 10 * time.Minute, 4 * time.Hour
	case NodesFailToJoin:
		return 15 * time.Minute, 4 * time.Hour
	default:
		return time.Minute, 30 * time.Minute
	}
}

// Of is the cause of a failed call.
func Of(err error) Cause { return Cause(fault.KindOf(err)) }

// Wait is the latest back-off in a series of failures. The zero value means no back-off. Its JSON is a stored format.
type Wait struct {
	Cause  Cause         `json:"cause,omitempty"`
	Length time.Duration `json:"pauseNanoseconds,omitempty"`
	Until  time.Time     `json:"pausedUntil,omitzero"`
}

// Active reports whether the back-off is still running.
func (w Wait) Active(now time.Time) bool { return now.Before(w.Until) }

// After returns the back-off that follows a failure. It doubles while the same cause repeats.
// Failures during a back-off come from calls that began before it, and do not extend it.
func (w Wait) After(cause Cause, now time.Time) Wait {
	length, longest := cause.limits()
	if w.Cause == cause && now.Sub(w.Until) <= longest {
		if w.Active(now) {
			return w
		}
		length = max(length, min(2*w.Length, longest))
	}
	if next := (Wait{Cause: cause, Length: length, Until: now.Add(length)}); next.Until.After(w.Until) {
		return next
	}
	return w
}
