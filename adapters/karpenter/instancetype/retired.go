package instancetype

import (
	"context"
	"fmt"
	"time"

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
	var claims karpv1.NodeClaimList
	if err := p.client.List(ctx, &claims, client.MatchingLabels{karpv1.NodePoolLabelKey: pool.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the NodeClaims of NodePool %s: %w", pool.Name, err)
	}
	found := &retiredPlans{foundAt: time.Now()}
	seen := map[string]bool{}
	for i := range claims.Items {
		claim := &claims.Items[i]
		if name := claim.Labels[corev1.LabelInstanceTypeStable]; name != "" && set.byName[name] == nil && !seen[name] {
			seen[name] = true
			found.instanceTypes = append(found.instanceTypes, retiredInstanceType(set, claim))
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
