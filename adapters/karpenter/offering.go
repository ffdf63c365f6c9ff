package karpenter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// GetInstanceTypes answers from memory. A plan that is sold out or over quota is
// listed as unavailable, and so is every other plan that one of the pool's claims
// runs on: core replaces a node whose plan is missing.
func (p *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	m, err := p.menuOf(ctx, pool)
	if err != nil {
		return nil, err
	}
	var claims karpv1.NodeClaimList
	if err := p.config.Client.List(ctx, &claims, client.MatchingLabels{karpv1.NodePoolLabelKey: pool.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the pool's NodeClaims: %w", err)
	}
	instanceTypes, retired := m.instanceTypes(p.supply(ctx)), map[string]bool{}
	for i := range claims.Items {
		claim := &claims.Items[i]
		if name := claim.Labels[corev1.LabelInstanceTypeStable]; name != "" && m.byName[name] == nil && !retired[name] {
			retired[name] = true
			instanceTypes = append(instanceTypes, m.retired(claim))
		}
	}
	return instanceTypes, nil
}

type freedKey struct{}

// supposeFreed has instance types offered as though this much quota had been given back.
func supposeFreed(ctx context.Context, freed quota.Amounts) context.Context {
	return context.WithValue(ctx, freedKey{}, freed)
}

func (p *CloudProvider) supply(ctx context.Context) offer.Supply {
	supply := p.config.Catalog.Supply()
	if freed, supposed := ctx.Value(freedKey{}).(quota.Amounts); supposed {
		supply.Room = supply.Room.Freeing(freed)
	}
	return supply
}

func (p *CloudProvider) menuOf(ctx context.Context, pool *karpv1.NodePool) (*menu, error) {
	class, err := p.class(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	return p.poolMenu(class, pool)
}
