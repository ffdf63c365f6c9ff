package gauges

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func (c *Controller) readSpending(ctx context.Context) (readings []ports.Reading, _ error) {
	var pools karpv1.NodePoolList
	if err := c.client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	for i := range pools.Items {
		name := pools.Items[i].Name
		paused := c.breaker.PauseIn(name).Reason != ""
		readings = append(readings, ports.Reading{Gauge: ports.PurchasesPaused, Value: oneIf(paused), Labels: labels{"nodepool": name}})
	}
	for _, level := range nodepool.SpendLevels(c.ledger, pools.Items) {
		series := labels{"nodepool": level.Pool, "currency": c.catalog.Currency()}
		readings = append(readings,
			ports.Reading{Gauge: ports.SpendLimit, Value: level.Limit.PerHour(), Labels: series},
			ports.Reading{Gauge: ports.SpendUsed, Value: level.Used.PerHour(), Labels: series})
	}
	return readings, nil
}

// readCostShares divides the cost of each node, so that the two gauges add up to that of CostPerHour.
func (c *Controller) readCostShares(ctx context.Context) (readings []ports.Reading, _ error) {
	var claims karpv1.NodeClaimList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&claims, &pods} {
		if err := c.client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing NodeClaims and pods: %w", err)
		}
	}
	requests := requestsByNodeAndNamespace(pods.Items)
	ofNamespace := map[string]float64{}
	idleOfPool := map[string]float64{}
	for i := range claims.Items {
		claim := &claims.Items[i]
		cost := nodeclaim.Rate(claim).PerHour()
		if cost == 0 {
			continue
		}
		shares, idle := spend.Shares(instancetype.Amounts(claim.Status.Allocatable), requests[claim.Status.NodeName])
		for namespace, share := range shares {
			ofNamespace[namespace] += share * cost
		}
		idleOfPool[claim.Labels[karpv1.NodePoolLabelKey]] += idle * cost
	}
	for namespace, cost := range ofNamespace {
		readings = append(readings, ports.Reading{Gauge: ports.NamespaceCostPerHour, Value: cost, Labels: labels{"workload_namespace": namespace, "currency": c.catalog.Currency()}})
	}
	for pool, cost := range idleOfPool {
		readings = append(readings, ports.Reading{Gauge: ports.IdleCostPerHour, Value: cost, Labels: labels{"nodepool": pool, "currency": c.catalog.Currency()}})
	}
	return readings, nil
}

func requestsByNodeAndNamespace(pods []corev1.Pod) map[string]map[string]capacity.Amounts {
	requests := map[string]map[string]capacity.Amounts{}
	for i := range pods {
		pod := &pods[i]
		if pod.Spec.NodeName == "" || podutils.IsTerminal(pod) {
			continue
		}
		if requests[pod.Spec.NodeName] == nil {
			requests[pod.Spec.NodeName] = map[string]capacity.Amounts{}
		}
		sum := instancetype.Amounts(resources.RequestsForPods(pod))
		for resource, amount := range requests[pod.Spec.NodeName][pod.Namespace] {
			sum[resource] += amount
		}
		requests[pod.Spec.NodeName][pod.Namespace] = sum
	}
	return requests
}
