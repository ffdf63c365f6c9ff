package cloudprovider

import (
	"cmp"
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

// GetDriftStatus answers from memory. A reboot resolves none of our reasons.
func (p *ReadOnly) GetDriftStatus(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftStatus, error) {
	reason, err := p.driftReason(ctx, claim)
	if reason == "" {
		return cloudprovider.NotDrifted, err
	}
	return cloudprovider.DriftStatus{Action: cloudprovider.ReplaceNode, Reason: cloudprovider.DriftReason(reason)}, nil
}

// driftReason reports no new drift while the NodeClass is not Ready, because no replacement could be launched.
func (p *ReadOnly) driftReason(ctx context.Context, claim *karpv1.NodeClaim) (drift.Reason, error) {
	if nodeclaim.WasDriftedBeforeTakeover(claim) {
		return drift.ClassChanged, nil
	}
	if known := p.catalog.Snapshot(); known.MissingToOffer() != nil || !known.DNS.Known() {
		return lastDriftReason(claim), nil //nolint:nilerr // The NodeClass's status reports the cause.
	}
	resolved, err := p.instanceTypes.ForNodeClaim(ctx, claim)
	if err != nil {
		return "", err
	}
	if !resolved.Class.Readiness().IsTrue() {
		return lastDriftReason(claim), nil
	}
	changed := resolved.Set.DriftTarget().Check(drift.Node{
		Plan:        kube.PlanOf(claim.Labels),
		Template:    nodeclaim.OrdinaryTemplate(claim),
		Hash:        claim.Annotations[v1alpha2.AnnotationHash],
		HashVersion: claim.Annotations[v1alpha2.AnnotationHashVersion],
	})
	return cmp.Or(changed, markedReason(claim)), nil
}

// markedReason reads what the controllers for expiry and for DaemonSets have found.
func markedReason(claim *karpv1.NodeClaim) drift.Reason {
	switch {
	case claim.Annotations[v1alpha2.AnnotationExpiresAt] != "":
		return drift.Expiring
	case claim.Annotations[v1alpha2.AnnotationNoRoomFor] != "":
		return drift.NoRoomForDaemonSet
	}
	return ""
}

// lastDriftReason repeats our last answer, because an empty one removes the condition Drifted. Core checks its own reasons again before it asks us.
func lastDriftReason(claim *karpv1.NodeClaim) drift.Reason {
	if reason := nodeclaim.DriftReason(claim); reason.IsOurs() {
		return reason
	}
	return ""
}
