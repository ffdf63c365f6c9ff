package snapshot

import (
	"cmp"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// autoscalerDeletionTaint is on a node of a node group that Cluster Autoscaler is about to drain.
var autoscalerDeletionTaint = corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}

func describeNodes(objects *Objects, volumes volumeIndex) map[string]*protection.Node {
	unprotected := sets.New[string]()
	for _, pool := range lo.ToSlicePtr(objects.NodePools.Items) {
		if !nodepool.SettingsOf(pool).ProtectWorkloads {
			unprotected.Insert(pool.Name)
		}
	}
	nodes := make(map[string]*protection.Node, len(objects.Nodes.Items))
	for _, node := range lo.ToSlicePtr(objects.Nodes.Items) {
		nodes[node.Name] = &protection.Node{
			Name:              node.Name,
			Unprotected:       unprotected.Has(node.Labels[karpv1.NodePoolLabelKey]),
			IsSpot:            node.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot,
			Departure:         departureOf(node),
			LocalVolume:       cmp.Or(volumes.byValue[node.Name], volumes.byValue[node.Labels[corev1.LabelHostname]]),
			ScaleDownDisabled: node.Annotations[v1alpha2.AnnotationScaleDownDisabled] == "true",
			DoNotDisrupt:      node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true",
		}
	}
	for _, claim := range lo.ToSlicePtr(objects.NodeClaims.Items) {
		if node := nodes[claim.Status.NodeName]; node != nil {
			addNodeClaim(node, claim)
		}
	}
	return nodes
}

func departureOf(node *corev1.Node) protection.Departure {
	switch {
	case node.DeletionTimestamp != nil || kube.IsDisrupted(node) || kube.HasTaint(node, autoscalerDeletionTaint):
		return protection.Leaving
	case node.Spec.Unschedulable || kube.HasTaint(node, kube.LeavingTaint):
		return protection.AboutToLeave
	}
	return protection.Stays
}

func addNodeClaim(node *protection.Node, claim *karpv1.NodeClaim) {
	stop, isStopped := nodeclaim.StopOf(claim)
	if claim.DeletionTimestamp != nil || isStopped || nodeclaim.Condition(claim, karpv1.ConditionTypeRebooting).IsTrue() {
		node.Departure = protection.Leaving
	} else if nodeclaim.DriftReason(claim) != "" {
		node.Departure = max(node.Departure, protection.AboutToLeave)
	}
	node.DoNotDisrupt = node.DoNotDisrupt || claim.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" || stop.DoNotDisruptPod != ""
	if grace := claim.Spec.TerminationGracePeriod; grace != nil {
		node.TerminationGracePeriod = grace.Duration
		node.ForcedFrom = nodeclaim.ForcedFrom(claim)
	}
	// A back-off with no attempt only keeps a new node from being rebalanced.
	if backOff := nodeclaim.BackOff(claim, v1alpha2.AnnotationPriceBackOff); backOff.Attempts > 0 {
		node.PriceBackOff = backOff.Until
	}
	node.ReplacementBackOff = nodeclaim.BackOff(claim, v1alpha2.AnnotationDriftBackOff).Until
}
