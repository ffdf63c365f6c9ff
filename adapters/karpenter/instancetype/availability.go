package instancetype

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// Quota is the account's free quota, as the context's View has it.
func (p *Provider) Quota(ctx context.Context) quota.Levels {
	view := core.ViewOf(ctx)
	return slices.DeleteFunc(p.catalog.Quota().Levels().Freeing(view.FreedQuota), func(level quota.Level) bool {
		return view.AccountBounds == core.NoBounds || view.AccountBounds == core.AddressesAndNodeCap && level.Limit != quota.PublicIPv4
	})
}

// AvailabilityIn is what quota, capacity and the context's View allow a NodePool now.
func (p *Provider) AvailabilityIn(ctx context.Context, pool *karpv1.NodePool, set *Set) offer.Availability {
	view := core.ViewOf(ctx)
	availability := offer.Availability{Quota: p.Quota(ctx), BackOffs: p.catalog.UnavailableOfferings().BackOffs(set.Class)}
	if view.SpendLimits {
		limits, pause := p.limitsAndPause(pool)
		limits.Repairs = view.Repairs
		availability.Pause = pause
		availability.SpendLimits = p.ledger.Levels(limits)
		availability.Currency = set.Inputs.Prices.Currency
	}
	if set.IsSpotOnly && view.NoSpotOnlyPools {
		availability.Pause = offer.Obstacle{Reason: SpotIsGPUOnly}
	}
	return availability
}

// RecheckQuota reads the quota again soon if it is the obstacle, so that a raised limit is noticed.
func (p *Provider) RecheckQuota(ctx context.Context, reason backoff.Cause) {
	if reason == backoff.Of(fault.OverQuota) {
		p.catalog.Quota().Recheck(ctx)
	}
}

// AccountHeadroom is what is left of the quota, and of the node cap of a cluster that has so many nodes.
func (p *Provider) AccountHeadroom(ctx context.Context, nodes int) packing.Headroom {
	view := core.ViewOf(ctx)
	if view.AccountBounds == core.NoBounds {
		return nil
	}
	return packing.AccountHeadroom(p.Quota(ctx), nodes-view.FreedNodes, p.catalog.Snapshot().Cluster.Value.MaxNodes)
}

// PoolHeadroom is what is left of a NodePool's limits.
func PoolHeadroom(pool *karpv1.NodePool, used corev1.ResourceList) (headroom packing.Headroom) {
	free := resources.Subtract(corev1.ResourceList(pool.Spec.Limits), used)
	for _, name := range slices.Sorted(maps.Keys(free)) {
		headroom = append(headroom, packing.Limit{
			Bound: packing.Bound{Free: Amount(name, free[name])}, Kind: packing.PoolLimit, Pool: pool.Name, Resource: string(name),
			Name: fmt.Sprintf("the limit on %s of NodePool %s", name, pool.Name),
		})
	}
	return headroom
}

// Usage is what a node of the plan takes in the NodePool. A NodeOverlay may have changed its capacity.
func (e *Entry) Usage(pool *karpv1.NodePool, capacity corev1.ResourceList) packing.Usage {
	limited := map[string]int64{}
	for name := range pool.Spec.Limits {
		limited[string(name)] = Amount(name, capacity[name])
	}
	limited[string(resources.Node)] = 1
	return packing.Usage{Pool: pool.Name, Price: e.Quote.Total(), Quota: e.Need, Capacity: limited}
}

// Amount is in millicores for CPU, and in whole units for every other resource. A quantity too large for that counts as unlimited.
func Amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	switch {
	case quantity.CmpInt64(math.MaxInt64/1000) > 0:
		return math.MaxInt64
	case name == corev1.ResourceCPU:
		return quantity.MilliValue()
	}
	return quantity.Value()
}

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
