package disruption

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// CircuitBreaker stops all voluntary disruption while it could only do harm:
// during an outage, and while UpCloud refuses the token.
type CircuitBreaker struct {
	access   ports.Accounts
	health   *kube.Health
	recorder events.Recorder
}

func NewCircuitBreaker(access ports.Accounts, health *kube.Health, recorder events.Recorder) *CircuitBreaker {
	return &CircuitBreaker{access, health, recorder}
}

// Allows is for a NodeClaim that is due for disruption. It publishes an event if it stops that.
func (b *CircuitBreaker) Allows(ctx context.Context, claim *karpv1.NodeClaim) bool {
	cause := b.TripCause(ctx)
	if cause != "" {
		b.recorder.Publish(disruptionPaused(claim, cause))
	}
	return cause == ""
}

// allowsCandidate is a filter.
func (b *CircuitBreaker) allowsCandidate(ctx context.Context, _ round, c *coredisruption.Candidate) bool {
	return b.Allows(ctx, c.NodeClaim)
}

// TripCause is empty while disruption is allowed.
func (b *CircuitBreaker) TripCause(ctx context.Context) string {
	switch outage, err := b.health.InOutage(ctx); {
	case b.access.TokenRefused():
		return "UpCloud refuses the token, so the node could be neither removed nor replaced; renew the token"
	case err != nil:
		return err.Error()
	case outage:
		return "most nodes are not Ready, or have only just recovered; check the control plane and the network"
	}
	return ""
}
