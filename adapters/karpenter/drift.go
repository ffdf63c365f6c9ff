package karpenter

import (
	"cmp"
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/takeover"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

// IsDrifted answers from memory. It reports no new drift while the NodeClass is not Ready,
// because no replacement could be launched.
func (p *CloudProvider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	if takeover.WasDrifted(claim) {
		return cloudprovider.DriftReason(drift.ClassChanged), nil
	}
	class, err := p.instanceTypes.NodeClass(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return "", err
	}
	target, known := p.driftTarget(class)
	if !known {
		// Core removes the Drifted condition at an empty answer.
		return lastDriftReason(claim), nil
	}
	changed := target.Check(drift.Node{
		Plan:        kube.PlanOf(claim.Labels),
		Template:    nodeclaim.OrdinaryTemplate(claim),
		Hash:        claim.Annotations[v1alpha2.AnnotationHash],
		HashVersion: claim.Annotations[v1alpha2.AnnotationHashVersion],
	})
	return cloudprovider.DriftReason(cmp.Or(changed, markedReason(claim))), nil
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

// driftTarget reports false unless the NodeClass is Ready, and everything that the hash depends on has been read.
func (p *CloudProvider) driftTarget(class *v1alpha2.UpCloudNodeClass) (_ drift.Target, known bool) {
	snapshot := p.config.Catalog.Snapshot()
	if !class.Readiness().IsTrue() || !snapshot.Cluster.Known() || !snapshot.DNS.Known() {
		return drift.Target{}, false
	}
	spec, invalid := p.specs.of(class)
	return drift.Target{Class: spec, Cluster: snapshot.Cluster.Value, Template: nodeclass.Template(class.Status), ClusterDNS: snapshot.DNS.Value}, invalid == nil
}

// lastDriftReason is our last answer. Core checks its own reasons again before it asks us.
func lastDriftReason(claim *karpv1.NodeClaim) cloudprovider.DriftReason {
	if reason := nodeclaim.DriftReason(claim); reason.IsOurs() {
		return cloudprovider.DriftReason(reason)
	}
	return ""
}
