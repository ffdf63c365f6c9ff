package status

import (
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

const (
	leavesSoon   = "empty, and leaves soon"
	leavesInTime = "empty, and leaves before its paid time ends"
)

// emptyState says when an empty node is removed. It names a time only if nothing blocks the removal.
func emptyState(claim *karpv1.NodeClaim, pool *karpv1.NodePool, now time.Time) string {
	wait := pool.Spec.Disruption.ConsolidateAfter.Duration
	if wait == nil {
		return "empty, and consolidation is off"
	}
	budget := nodepool.Budget(pool, karpv1.DisruptionReasonEmpty)
	schedule := billing.Schedule(func(at time.Time) bool { return budget(1, at) > 0 })
	if !nodepool.SettingsOf(pool).PaidHour {
		if !schedule(now) {
			return "empty, and kept by a disruption budget"
		}
		return leavesSoon
	}
	paidUntil, known := kube.Timestamp(claim, v1alpha2.AnnotationPaidUntil)
	due := claim.Status.LastPodEventTime.Add(*wait)
	if known && due.After(paidUntil) && due.After(now) {
		return "empty, and waits for consolidateAfter"
	}
	if due.Before(now) {
		due = now
	}
	if _, found := schedule.LastOpen(due, paidUntil.Add(-time.Minute)); !found {
		return "empty, and kept by a disruption budget"
	}
	return leavesInTime
}
