package instancetype

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Pressure says whether the NodePool could launch another node of the plan. Nothing binds a NodePool that is gone.
func (p *Provider) Pressure(ctx context.Context, stack *core.Stack, poolName, plan string) (reservation.Pressure, error) {
	pool := &karpv1.NodePool{}
	if err := p.client.Get(ctx, client.ObjectKey{Name: poolName}, pool); err != nil {
		return reservation.HasHeadroom, client.IgnoreNotFound(err)
	}
	used := stack.Cluster.NodePoolResourcesFor(poolName)
	set, err := p.ForNodePool(ctx, pool)
	if err != nil {
		return reservation.NoHeadroom, err
	}
	limits, _ := p.limitsAndPause(pool)
	levels := p.ledger.Levels(limits)
	if pool.Spec.Limits.ExceededBy(used) != nil || slices.ContainsFunc(levels, spend.Level.IsExceeded) {
		return reservation.OverLimit, nil //nolint:nilerr // Core's error only names the limit.
	}
	entry := set.Entry(plan)
	if entry == nil {
		return reservation.NoHeadroom, nil
	}
	headroom := slices.Concat(PoolHeadroom(pool, used), packing.SpendHeadroom(levels), p.AccountHeadroom(ctx, stack.NodeCount()))
	if _, lacking := headroom.Lacks(entry.Usage(pool, entry.InstanceType.Capacity)); lacking {
		return reservation.NoHeadroom, nil
	}
	return reservation.HasHeadroom, nil
}
