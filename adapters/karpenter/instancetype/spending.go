package instancetype

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// SpendLimits returns the limits for a NodePool's launches. pool may be nil.
func (p *Provider) SpendLimits(pool *karpv1.NodePool) (spend.Limits, error) {
	return nodepool.SpendLimits(pool, p.ledger.ClusterLimit())
}

// limitsAndPause returns the zero Obstacle unless the NodePool may launch nothing at all.
func (p *Provider) limitsAndPause(pool *karpv1.NodePool) (spend.Limits, offer.Obstacle) {
	limits, err := p.SpendLimits(pool)
	if err != nil {
		return limits, offer.Obstacle{Reason: backoff.InvalidSpendLimit, Message: err.Error()}
	}
	return limits, p.breaker.Pause(waste.OfPool(pool.Name))
}

// ObstacleToReplacement says which pause or spend limit keeps these NodeClaims from being launched in place of those servers.
// It is the zero value if none does.
func (p *Provider) ObstacleToReplacement(ctx context.Context, claims []*corescheduling.NodeClaim, replaces []server.ID) (offer.Obstacle, error) {
	var launches []spend.Launch
	for _, claim := range claims {
		pool := &karpv1.NodePool{}
		if err := p.client.Get(ctx, client.ObjectKey{Name: claim.NodePoolName}, pool); err != nil {
			return offer.Obstacle{}, fmt.Errorf("reading NodePool %s: %w", claim.NodePoolName, err)
		}
		limits, pause := p.limitsAndPause(pool)
		if pause.Reason != "" {
			return pause, nil
		}
		set, err := p.ForNodePool(ctx, pool)
		if err != nil {
			return offer.Obstacle{}, err
		}
		if entry := set.cheapestFor(claim, p.AvailabilityIn(ctx, pool, set)); entry != nil {
			launches = append(launches, spend.Launch{Plan: entry.Plan.Name, Rate: entry.Quote.Total(), Limits: limits, Replaces: replaces})
		}
	}
	if shortfall, refused := p.ledger.CheckAll(launches); refused {
		return offer.Obstacle{Reason: backoff.SpendLimitReached, Message: "it " + shortfall.Explain(p.catalog.Currency())}, nil
	}
	return offer.Obstacle{}, nil
}

// cheapestFor returns nil if no plan is available. The NodeClaim of a static NodePool names no instance types.
func (s *Set) cheapestFor(claim *corescheduling.NodeClaim, availability offer.Availability) *Entry {
	for _, entry := range s.Entries {
		isOption := func(it *cloudprovider.InstanceType) bool { return it.Name == entry.Plan.Name }
		if entry.Allowed && availability.Has(&entry.Offer) && (len(claim.InstanceTypeOptions) == 0 || slices.ContainsFunc(claim.InstanceTypeOptions, isOption)) {
			return entry
		}
	}
	return nil
}
