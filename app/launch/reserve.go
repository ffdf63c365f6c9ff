package launch

import (
	"context"
	"fmt"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// reserve takes the quota and the spend that an offer needs, or takes neither and says why.
func (c *creation) reserve(ctx context.Context, o *offer.Offer) (offer.Obstacle, error) {
	// The unavailable offerings are read again, because another launch may just have been rejected.
	availability := offer.Availability{BackOffs: c.unavailable.BackOffs(c.request.Class)}
	if obstacle := availability.Obstacle(o); obstacle.Reason != "" {
		return obstacle, nil
	}
	if shortfall, reserved := c.quota.Reserve(c.request.Claim.UID, o.Need); !reserved {
		return offer.OverQuota(o, shortfall), nil
	}
	obstacle, err := c.reserveSpend(ctx, o)
	if err != nil || obstacle.Reason != "" {
		c.quota.Cancel(c.request.Claim.UID, "")
	}
	return obstacle, err
}

// confirmOrCancelQuota keeps the reservation if a server exists or may exist. Otherwise it releases it, and remembers the rejection.
func (c *creation) confirmOrCancelQuota(o offer.Offer, sent createResult) {
	switch sent.outcome {
	case launchpolicy.Created:
		c.quota.Confirm(c.request.Claim.UID, time.Now())
	case launchpolicy.Unknown:
		c.quota.Confirm(c.request.Claim.UID, c.attempt.Began.Add(server.MaxListingDelay))
	case launchpolicy.Rejected:
		c.quota.Cancel(c.request.Claim.UID, launchpolicy.ExceededLimit(sent.err))
		if launchpolicy.MakesPlanUnavailable(sent.err, o.Need) {
			c.unavailable.MarkUnavailable(nodeclass.Version{}, o.Plan.Name, backoff.Of(sent.err))
		}
	}
}

// reserveSpend counts the offer against the spend limits, or says which of them it would exceed.
func (c *creation) reserveSpend(ctx context.Context, o *offer.Offer) (offer.Obstacle, error) {
	c.admission = c.ledger.Reserve(spend.Launch{
		ClaimUID: c.request.Claim.UID, Plan: o.Plan.Name, Rate: o.Quote.Total(), Limits: c.request.SpendLimits, Replaces: c.request.Replaces,
	})
	if c.admission.Decision == spend.MustWait {
		return offer.OverSpendLimit(o, c.admission.Shortfall, c.request.Currency), nil
	}
	if !c.request.SpendLimits.Any() {
		return offer.Obstacle{}, nil
	}
	// The reservation is stored first, because after a crash the server may not be listed yet.
	if err := c.persister.Save(ctx); err != nil {
		return offer.Obstacle{}, fmt.Errorf("a spend limit is set, and the purchase cannot be recorded: %w", err)
	}
	return offer.Obstacle{}, nil
}
