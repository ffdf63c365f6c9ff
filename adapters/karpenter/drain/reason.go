package drain

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// ProtectionReason says which rules of protection apply to one of core's reasons.
func ProtectionReason(reason karpv1.DisruptionReason) protection.Reason {
	switch reason {
	case karpv1.DisruptionReasonDrifted:
		return protection.Replacement
	case karpv1.DisruptionReasonUnhealthy:
		return protection.Repair
	default:
		return protection.Price
	}
}

func reasonOf(command *coredisruption.Command, claim *karpv1.NodeClaim) nodeclaim.RemovalReason {
	switch reason := command.Reason(); {
	case reason == karpv1.DisruptionReasonUnhealthy:
		return nodeclaim.ForRepair
	case reason == karpv1.DisruptionReasonEmpty:
		return nodeclaim.ForEmptiness
	case command.ConsolidationType() == rebalancing.ConsolidationType:
		return nodeclaim.ForRebalancing
	case reason == karpv1.DisruptionReasonUnderutilized:
		return nodeclaim.ForConsolidation
	case nodeclaim.DriftReason(claim) == drift.Expiring:
		return nodeclaim.ForExpiry
	case nodeclaim.DriftReason(claim) == drift.NoRoomForDaemonSet:
		return nodeclaim.ForDaemonSet
	}
	return nodeclaim.ForDrift
}

// savingOf takes the prices of the servers that were launched, which may not be those that were planned.
func (g *Gate) savingOf(ctx context.Context, command *coredisruption.Command) (saving pricing.Rate) {
	for _, c := range command.Candidates {
		saving += nodeclaim.Rate(c.NodeClaim)
	}
	for _, replacement := range command.Replacements {
		var claim karpv1.NodeClaim
		_ = g.client.Get(ctx, client.ObjectKey{Name: replacement.Name}, &claim) // One that is gone costs nothing.
		saving -= nodeclaim.Rate(&claim)
	}
	return saving
}
