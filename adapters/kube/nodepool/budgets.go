package nodepool

import (
	"slices"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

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
