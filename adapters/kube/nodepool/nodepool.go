// Package nodepool reads a NodePool: its settings, requirements and budgets, and what is probably a mistake in it.
package nodepool

import (
	"context"
	"slices"
	"time"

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

// Budget returns a function that says how many nodes may be disrupted at once, in a NodePool of some size at some time.
// The function remembers its answers, because core parses a schedule for each. It is not safe for concurrent use.
func Budget(pool *karpv1.NodePool, reason karpv1.DisruptionReason) func(size int, at time.Time) int {
	type question struct {
		size   int
		minute time.Time
	}
	answers := map[question]int{}
	return func(size int, at time.Time) int {
		q := question{size, at.Truncate(time.Minute)}
		if _, known := answers[q]; !known {
			answers[q] = pool.MustGetAllowedDisruptions(kube.StoppedClock(q.minute), size, reason)
		}
		return answers[q]
	}
}

// BudgetsAt returns the budgets that apply to the reason at some time.
func BudgetsAt(pool *karpv1.NodePool, reason karpv1.DisruptionReason, at time.Time) []karpv1.Budget {
	return slices.DeleteFunc(slices.Clone(pool.Spec.Disruption.Budgets), func(budget karpv1.Budget) bool {
		active, err := budget.IsActive(kube.StoppedClock(at))
		return !active && err == nil || len(budget.Reasons) > 0 && !slices.Contains(budget.Reasons, reason)
	})
}
