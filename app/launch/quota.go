package launch

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// reserveQuota reserves the quota for an offer, or says why the offer is unavailable.
// It reads the unavailable offerings again, because another launch may just have been rejected.
func (c *creation) reserveQuota(o *offer.Offer) offer.Obstacle {
	if obstacle := (offer.Availability{BackOffs: c.Unavailable.WaitsIn(c.request.Scope)}).Obstacle(o); obstacle.Reason != "" {
		return obstacle
	}
	shortfall, reserved := c.Quota.Reserve(c.claim.UID, o.Need)
	if !reserved {
		return offer.OverQuota(o, shortfall)
	}
	return offer.Obstacle{}
}

// confirmOrCancelQuota keeps the reservation if a server exists or may exist. Otherwise it releases it, and remembers the rejection.
func (c *creation) confirmOrCancelQuota(o offer.Offer, answer createResult) {
	switch answer.outcome {
	case launchpolicy.Created:
		c.Quota.Confirm(c.claim.UID, time.Now())
	case launchpolicy.Unknown:
		c.Quota.Confirm(c.claim.UID, c.attempt.Began.Add(server.MaxListingDelay))
	case launchpolicy.Rejected:
		c.Quota.Cancel(c.claim.UID, launchpolicy.ExceededLimit(answer.err))
		if launchpolicy.MakesPlanUnavailable(answer.err, o.Need) {
			c.Unavailable.MarkUnavailable(o.Plan.Name, backoff.Of(answer.err))
		}
	}
}
