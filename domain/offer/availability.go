package offer

import (
	"fmt"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Availability decides which offers are available now.
type Availability struct {
	// BackOffs holds the back-off of each unavailable plan, by name.
	BackOffs map[string]backoff.Wait
	Quota    quota.Levels
	// SpendLimits is the room under the spend limits, in this currency.
	SpendLimits spend.Levels
	Currency    string
	// Pause, unless it is the zero value, makes every offer unavailable.
	Pause Obstacle
}

// Has reports whether the offer is available.
func (a Availability) Has(o *Offer) bool {
	_, waiting := a.BackOffs[o.Plan.Name]
	_, lacking := a.Quota.Lacks(o.Need)
	_, tooExpensive := a.SpendLimits.Lacks(o.Quote.Total())
	return !waiting && !lacking && !tooExpensive && a.Pause.Reason == ""
}

// Obstacle is why an offer is unavailable.
type Obstacle struct {
	Reason  backoff.Cause
	Message string
}

// Obstacle says why the offer is unavailable. It is the zero value for an available offer.
func (a Availability) Obstacle(o *Offer) Obstacle {
	if a.Pause.Reason != "" {
		return a.Pause
	}
	if shortfall, lacking := a.Quota.Lacks(o.Need); lacking {
		return OverQuota(o, shortfall)
	}
	if shortfall, lacking := a.SpendLimits.Lacks(o.Quote.Total()); lacking {
		return OverSpendLimit(o, shortfall, a.Currency)
	}
	wait, waiting := a.BackOffs[o.Plan.Name]
	switch {
	case !waiting:
		return Obstacle{}
	case wait.Until.IsZero():
		return Obstacle{wait.Cause, o.Plan.Name + " is sold out: UpCloud has 0 left in the zone"}
	}
	return Obstacle{wait.Cause, fmt.Sprintf("%s is unavailable after %s, and will be tried again at %s", o.Plan.Name, wait.Cause, wait.Until.UTC().Format(time.TimeOnly+" MST"))}
}

// OverQuota is the obstacle of an offer that needs more than the free quota.
func OverQuota(o *Offer, shortfall quota.Shortfall) Obstacle {
	return Obstacle{backoff.Of(fault.OverQuota), fmt.Sprintf("%s is over quota: %s", o.Plan.Name, shortfall)}
}

// OverSpendLimit is the obstacle of an offer that would exceed a spend limit.
func OverSpendLimit(o *Offer, shortfall spend.Shortfall, currency string) Obstacle {
	return Obstacle{backoff.SpendLimitReached, o.Plan.Name + " " + shortfall.Explain(currency)}
}

// Fix says what an operator can do about the obstacle.
func (o Obstacle) Fix() string {
	switch o.Reason {
	case backoff.WastedPurchases:
		return "remove that cause, then wait for the pause to end or edit the NodePool"
	case backoff.HeldByScheduler:
		return "remove the scheduler's cause; the pod gets a node again when the scheduler gives another reason"
	case backoff.SpendLimitReached:
		return "wait, or raise the spend limit"
	case backoff.InvalidSpendLimit:
		return "correct the annotation"
	case backoff.Of(fault.OverQuota), backoff.Of(fault.SoldOut):
		return "raise the quota, wait for capacity, or allow other plans"
	default:
		return "wait, or allow other plans"
	}
}
