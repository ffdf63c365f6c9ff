package instancetype

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

type freedQuotaKey struct{}

// WithFreedQuota makes a simulation see this much more free quota. The value travels in
// the context because core's scheduler calls GetInstanceTypes and passes nothing else on.
func WithFreedQuota(ctx context.Context, freed quota.Amounts) context.Context {
	return context.WithValue(ctx, freedQuotaKey{}, freed)
}

// Availability is what quota and capacity allow now, plus any quota from WithFreedQuota.
func (p *Provider) Availability(ctx context.Context) offer.Availability {
	availability := p.catalog.Availability()
	if freed, ok := ctx.Value(freedQuotaKey{}).(quota.Amounts); ok {
		availability.Quota = availability.Quota.Freeing(freed)
	}
	return availability
}

type (
	spendingRulesKey   struct{}
	withoutSpotOnlyKey struct{}
)

// WithSpendingRules makes the plans that a pause or a spend limit forbids unavailable. It is for new capacity.
// A replacement may exceed a limit, and so is checked later, by ObstacleToReplacement.
func WithSpendingRules(ctx context.Context) context.Context {
	return context.WithValue(ctx, spendingRulesKey{}, true)
}

// WithoutSpotOnlyPools makes a simulation see no available plan in the NodePools that SpotOnlyPools names.
func WithoutSpotOnlyPools(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutSpotOnlyKey{}, true)
}

// AvailabilityIn is Availability, with what applies only to one NodePool and its NodeClass.
func (p *Provider) AvailabilityIn(ctx context.Context, pool *karpv1.NodePool, set *Set) offer.Availability {
	availability := p.Availability(ctx)
	availability.BackOffs = p.catalog.UnavailableOfferings().WaitsIn(set.Scope)
	if ctx.Value(spendingRulesKey{}) != nil {
		limits, pause := p.limitsAndPause(pool)
		availability.Pause = pause
		availability.SpendLimits = p.Ledger.Levels(limits)
		availability.Currency = set.Inputs.Prices.Currency
	}
	if set.IsSpotOnly && ctx.Value(withoutSpotOnlyKey{}) != nil {
		availability.Pause = SpotIsGPUOnly(pool.Name)
	}
	return availability
}

// MaxNodes is how many nodes the control plane's plan supports, or 0 if that is not known.
func (p *Provider) MaxNodes() int { return p.catalog.Snapshot().Cluster.Value.MaxNodes }

// RecheckQuota reads the quota again soon if it is the obstacle, so that a raised limit is noticed.
func (p *Provider) RecheckQuota(ctx context.Context, obstacle offer.Obstacle) {
	if obstacle.Reason == backoff.Of(fault.OverQuota) {
		p.catalog.Quota().Recheck(ctx)
	}
}
