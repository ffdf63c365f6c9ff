package nodepool

import (
	"fmt"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Settings is what a NodePool's annotations say. SpendLimits reads the one that can be invalid.
type Settings struct {
	PaidHour, PackForPrice, ProtectWorkloads bool
	Rebalance                                rebalance.Scope
}

// SettingsOf reads the annotations. A value of rebalance that is not understood turns rebalancing off.
func SettingsOf(pool *karpv1.NodePool) Settings {
	settings := Settings{
		PaidHour:         pool.Annotations[v1alpha2.AnnotationPaidHour] != "false",
		PackForPrice:     pool.Annotations[v1alpha2.AnnotationPackForPrice] != "false",
		ProtectWorkloads: pool.Annotations[v1alpha2.AnnotationProtectWorkloads] != "false",
		Rebalance:        rebalance.NoNodes,
	}
	switch value, isSet := pool.Annotations[v1alpha2.AnnotationRebalance]; {
	case !consolidatesNodesWithPods(pool) || !settings.PackForPrice:
	case !isSet:
		settings.Rebalance = rebalance.NewNodes
	case value == "true":
		settings.Rebalance = rebalance.AllNodes
	}
	return settings
}

func consolidatesNodesWithPods(pool *karpv1.NodePool) bool {
	disruption := pool.Spec.Disruption
	isDynamic := pool.Spec.Replicas == nil
	return isDynamic && disruption.ConsolidateAfter.Duration != nil && disruption.ConsolidationPolicy != karpv1.ConsolidationPolicyWhenEmpty
}

// FollowsLoad reports whether the rules for a load that changes apply to the NodePool. They rest on the paid hour.
func FollowsLoad(pool *karpv1.NodePool, hold billing.Hold) bool {
	settings := SettingsOf(pool)
	return hold > 0 && settings.PaidHour && settings.PackForPrice && pool.Spec.Replicas == nil
}

// Rebalances reports whether the node may be rebalanced.
func (s Settings) Rebalances(claim *karpv1.NodeClaim) bool {
	return s.Rebalance.Covers(claim.Annotations[v1alpha2.AnnotationRebalanceable] == "true")
}

// NeedsOptIn reports whether the node is left out of rebalancing only because of what launched it.
func (s Settings) NeedsOptIn(claim *karpv1.NodeClaim) bool {
	return s.Rebalance == rebalance.NewNodes && !s.Rebalances(claim)
}

// PaidFrom reports false for a node that is never held for its paid time.
func (s Settings) PaidFrom(claim *karpv1.NodeClaim) (time.Time, bool) {
	from, known := kube.Timestamp(claim, v1alpha2.AnnotationPaidFrom)
	return from, known && s.PaidHour
}

// SpendLimitField is where a NodePool's own limit is.
const SpendLimitField = "metadata.annotations." + v1alpha2.AnnotationSpendLimit

// SpendLimits returns the limits for a NodePool's launches. pool is nil for a NodeClaim that has none.
// A malformed annotation gives an advice.Problem, and nothing may then be launched.
func SpendLimits(pool *karpv1.NodePool, cluster spend.Limit) (spend.Limits, error) {
	limits := spend.Limits{Cluster: cluster}
	if pool == nil {
		return limits, nil
	}
	limits.PoolName = pool.Name
	text, isSet := pool.Annotations[v1alpha2.AnnotationSpendLimit]
	if !isSet {
		return limits, nil
	}
	own, err := spend.ParseLimit(text)
	if err != nil {
		return limits, advice.Problem{
			Cause: fmt.Sprintf("the %s annotation of NodePool %s, %.40q, %v, so the NodePool launches nothing", v1alpha2.AnnotationSpendLimit, pool.Name, text, err),
			Fix:   spend.LimitFix,
		}
	}
	limits.Pool = own
	return limits, nil
}

// SpendLevels returns the cluster's limit, and then each NodePool's own that is valid.
func SpendLevels(ledger *spending.Ledger, pools []*karpv1.NodePool) spend.Levels {
	levels := ledger.Levels(spend.Limits{Cluster: ledger.ClusterLimit()})
	for _, pool := range pools {
		if limits, err := SpendLimits(pool, spend.Limit{}); err == nil {
			levels = append(levels, ledger.Levels(limits)...)
		}
	}
	return levels
}
