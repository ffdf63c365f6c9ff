package instancetype

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// retiredMaxAge avoids listing the NodePool's NodeClaims at each of core's many calls. A plan is retired
// by leaving the Set, and a new Set is always checked. Only a launch at that very moment shows late.
const retiredMaxAge = time.Second

// retiredPlans are the plans that a NodePool's nodes use, and that its Set no longer has.
type retiredPlans struct {
	instanceTypes []*cloudprovider.InstanceType
	foundAt       time.Time
}

func (p *Provider) retired(ctx context.Context, pool *karpv1.NodePool, set *Set) ([]*cloudprovider.InstanceType, error) {
	if last := set.lastRetired.Load(); last != nil && time.Since(last.foundAt) < retiredMaxAge {
		return last.instanceTypes, nil
	}
	claims, err := kube.ListNodeClaims(ctx, p.client, client.MatchingLabels{karpv1.NodePoolLabelKey: pool.Name})
	if err != nil {
		return nil, err
	}
	found := &retiredPlans{foundAt: time.Now()}
	byPlan := lo.KeyBy(claims, func(claim *karpv1.NodeClaim) string { return claim.Labels[corev1.LabelInstanceTypeStable] })
	for _, name := range slices.Sorted(maps.Keys(byPlan)) {
		if name != "" && set.byName[name] == nil {
			found.instanceTypes = append(found.instanceTypes, retiredInstanceType(set, byPlan[name]))
		}
	}
	set.lastRetired.Store(found)
	return found.instanceTypes, nil
}

func retiredInstanceType(set *Set, claim *karpv1.NodeClaim) *cloudprovider.InstanceType {
	o := set.Offer(kube.PlanOf(claim.Labels))
	if o.Price == 0 {
		// Core takes a price of 0 to mean free, and would never consolidate the node.
		o.Price = nodeclaim.Rate(claim)
	}
	return Unavailable(New(o, set.Zone()))
}
