// Package nodepool reads a NodePool: its settings, requirements and budgets, and what is probably a mistake in it.
package nodepool

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// Requirements is the NodePool's requirements together with its labels.
func Requirements(pool *karpv1.NodePool) scheduling.Requirements {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(pool.Spec.Template.Labels).Values()...)
	return requirements
}

// List returns our NodePools that are not being deleted, in the order that core tries them.
func List(ctx context.Context, reader client.Reader) ([]*karpv1.NodePool, error) {
	var list karpv1.NodePoolList
	if err := reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	var pools []*karpv1.NodePool
	for i := range list.Items {
		pool := &list.Items[i]
		if kube.IsOurs(pool.Spec.Template.Spec.NodeClassRef) && pool.DeletionTimestamp.IsZero() {
			pools = append(pools, pool)
		}
	}
	nodepoolutils.OrderByWeight(pools)
	return pools, nil
}
