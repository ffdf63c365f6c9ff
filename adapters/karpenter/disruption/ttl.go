package disruption

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// RemainingTTL is how long the NodeClaim's UPCLOUD_NODECLAIM_TTL timer still has to run.
func RemainingTTL(claim *karpv1.NodeClaim, ttl time.Duration, now time.Time) time.Duration {
	start, renewed := kube.Timestamp(claim, v1alpha2.AnnotationTTLResetAt)
	if !renewed {
		start = claim.CreationTimestamp.Time
	}
	return start.Add(ttl).Sub(now)
}

// ttlMethod removes empty nodes whose timer has run out, under core's rules on
// budgets and do-not-disrupt. The nodeclaim.ttl controller renews the timers of nodes in use.
type ttlMethod struct {
	clock    clock.Clock
	stack    *core.Stack
	recorder events.Recorder
	ttl      time.Duration
}

func (m ttlMethod) ShouldDisrupt(_ context.Context, c *coredisruption.Candidate) bool {
	if left := RemainingTTL(c.NodeClaim, m.ttl, m.clock.Now()); left > 0 {
		m.stack.ReconsiderAt(m.clock.Now().Add(left))
		return false
	}
	return c.IsEmpty() && !c.OwnedByStaticNodePool() && !m.stack.Cluster.HasBufferPods(c.ProviderID())
}

func (m ttlMethod) ComputeCommands(_ context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	expired := withinBudgets(candidates, budgets)
	for _, c := range expired {
		m.recorder.Publish(ttlExpired(c.NodeClaim, m.ttl))
	}
	return []coredisruption.Command{{Candidates: expired}}, nil
}

func (ttlMethod) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonEmpty }
func (ttlMethod) Class() string                   { return coredisruption.GracefulDisruptionClass }
func (ttlMethod) ConsolidationType() string       { return "ttl" }
