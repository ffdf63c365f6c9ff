// Package nodepool reads a NodePool: its settings, requirements and budgets, and what is probably a mistake in it.
package nodepool

import (
	"context"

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

// List returns copies of our NodePools that are not being deleted, in the order that core tries them.
func List(ctx context.Context, reader client.Reader) (pools []*karpv1.NodePool, _ error) {
	all, err := kube.ListNodePools(ctx, reader)
	for _, pool := range all {
		if pool.DeletionTimestamp.IsZero() {
			pools = append(pools, pool.DeepCopy())
		}
	}
	nodepoolutils.OrderByWeight(pools)
	return pools, err
}
