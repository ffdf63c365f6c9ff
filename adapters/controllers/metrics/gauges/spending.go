package gauges

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func (c *collection) addSpending(pools []*karpv1.NodePool) {
	for _, pool := range pools {
		c.add(ports.PurchasesPaused, oneIf(c.breaker.PauseIn(pool.Name).Reason != ""), labels{"nodepool": pool.Name})
	}
	for _, level := range nodepool.SpendLevels(c.ledger, pools) {
		c.add(ports.SpendLimit, level.Limit.PerHour(), labels{"nodepool": level.Pool, "currency": c.currency})
		c.add(ports.SpendUsed, level.Used.PerHour(), labels{"nodepool": level.Pool, "currency": c.currency})
	}
}

func (c *collection) addCosts(claims []*karpv1.NodeClaim) {
	type series struct{ pool, plan, capacityType string }
	costs := map[series]pricing.Rate{}
	for _, claim := range claims {
		if rate := nodeclaim.Rate(claim); rate > 0 {
			own := claim.Labels
			costs[series{own[karpv1.NodePoolLabelKey], own[corev1.LabelInstanceTypeStable], own[karpv1.CapacityTypeLabelKey]}] += rate
		}
	}
	for s, rate := range costs {
		c.add(ports.CostPerHour, rate.PerHour(), labels{"nodepool": s.pool, "plan": s.plan, "capacity_type": s.capacityType, "currency": c.currency})
	}
}

// addCostShares divides the cost of each node, so that the two gauges add up to that of CostPerHour.
func (c *collection) addCostShares(ctx context.Context, claims []*karpv1.NodeClaim) error {
	pods, err := kube.ListPods(ctx, c.client)
	if err != nil {
		return err
	}
	podsByNode := lo.GroupBy(slices.DeleteFunc(pods, podutils.IsTerminal), func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	delete(podsByNode, "")
	ofNamespace := map[string]float64{}
	idleOfPool := map[string]float64{}
	for _, claim := range claims {
		cost := nodeclaim.Rate(claim).PerHour()
		if cost == 0 {
			continue
		}
		requests := map[string]capacity.Amounts{}
		for namespace, own := range lo.GroupBy(podsByNode[claim.Status.NodeName], (*corev1.Pod).GetNamespace) {
			requests[namespace] = instancetype.Amounts(resources.RequestsForPods(own...))
		}
		shares, idle := spend.Shares(instancetype.Amounts(claim.Status.Allocatable), requests)
		for namespace, share := range shares {
			ofNamespace[namespace] += share * cost
		}
		idleOfPool[claim.Labels[karpv1.NodePoolLabelKey]] += idle * cost
	}
	for namespace, cost := range ofNamespace {
		c.add(ports.NamespaceCostPerHour, cost, labels{"workload_namespace": namespace, "currency": c.currency})
	}
	for pool, cost := range idleOfPool {
		c.add(ports.IdleCostPerHour, cost, labels{"nodepool": pool, "currency": c.currency})
	}
	return nil
}
