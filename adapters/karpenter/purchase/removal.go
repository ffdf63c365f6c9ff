package purchase

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// Review judges a NodeClaim by its age and by the cause of its removal, if it is being removed.
func (t *Tracker) Review(ctx context.Context, claim *karpv1.NodeClaim) error {
	return t.review(ctx, claim, removalOf(claim))
}

// ReviewRemovals is Review for the nodes that are being deleted.
func (t *Tracker) ReviewRemovals(ctx context.Context, deleting state.StateNodes) error {
	errs := []error{t.ForgetEdited(ctx)}
	for _, node := range deleting {
		if node.Managed() {
			errs = append(errs, t.Review(ctx, node.NodeClaim))
		}
	}
	return errors.Join(errs...)
}

// ReviewDisruption is Review for a NodeClaim that is about to be disrupted for this reason.
func (t *Tracker) ReviewDisruption(ctx context.Context, claim *karpv1.NodeClaim, reason karpv1.DisruptionReason) error {
	if r := disruptionOf(claim, reason); r.kind != waste.Voluntary {
		return t.review(ctx, claim, r)
	}
	return nil
}

// removal is why a NodeClaim is being removed. cause completes the sentence "NodeClaim x ...".
type removal struct {
	kind  waste.Removal
	cause string
}

func removalOf(claim *karpv1.NodeClaim) removal {
	fault := claim.Annotations[v1alpha2.AnnotationRemovedFor]
	disruption := nodeclaim.Condition(claim, karpv1.ConditionTypeDisruptionReason)
	if _, isStopped := nodeclaim.StopOf(claim); isStopped {
		fault = nodeclaim.Interrupted
	}
	switch {
	case fault == nodeclaim.Interrupted && claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot:
		return removal{kind: waste.SpotReclaim}
	case fault != "":
		return removal{waste.Fault, fmt.Sprintf("failed with the event %s; check the node's boot, and what may stop its server", fault)}
	case claim.DeletionTimestamp == nil:
		return removal{kind: waste.NotRemoved}
	case disruption.IsTrue():
		return disruptionOf(claim, karpv1.DisruptionReason(disruption.Reason))
	case nodeclaim.IsExpired(claim, claim.DeletionTimestamp.Time):
		return expiryOf(claim)
	}
	return removal{kind: waste.Voluntary}
}

func disruptionOf(claim *karpv1.NodeClaim, reason karpv1.DisruptionReason) removal {
	drifted := nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted)
	// Core removes a drifted node that has no pods as empty, before it looks at drift.
	mayBeForDrift := reason == karpv1.DisruptionReasonDrifted || reason == karpv1.DisruptionReasonEmpty
	switch {
	case reason == karpv1.DisruptionReasonUnhealthy:
		return removal{waste.Fault, "became unhealthy soon after its launch; check the node's conditions"}
	case !mayBeForDrift || !drifted.IsTrue():
		return removal{kind: waste.Voluntary}
	case drifted.Reason == string(drift.TemplateChanged) || drifted.Reason == string(drift.NoRoomForDaemonSet):
		return removal{kind: waste.Rollout}
	case drifted.Reason == string(drift.Expiring):
		return expiryOf(claim)
	}
	return removal{waste.Drift, fmt.Sprintf("drifted soon after its launch (%s) although nothing was edited; check what changes its labels or annotations", drifted.Reason)}
}

// expiryOf judges by the NodeClaim's expireAfter, because a node is replaced ahead of that.
func expiryOf(claim *karpv1.NodeClaim) removal {
	after := claim.Spec.ExpireAfter.Duration
	if after == nil || *after >= waste.MaxAge {
		return removal{kind: waste.Rollout}
	}
	return removal{waste.Expiry, fmt.Sprintf("expired after %s; raise the NodePool's expireAfter", *after)}
}

func (t *Tracker) review(ctx context.Context, claim *karpv1.NodeClaim, r removal) error {
	purchase, found := Of(claim)
	mayHaveServer := claim.Status.ProviderID != "" || claim.Annotations[v1alpha2.AnnotationLaunchAttempt] != ""
	if !found || !mayHaveServer {
		return nil
	}
	s, err := t.describe(ctx, claim, r.kind)
	if err != nil {
		return err
	}
	// The pods are listed only if the verdict depends on them.
	s.Needed = true
	if s.Outcome() == waste.Wasted {
		s.Needed, err = t.isNeeded(ctx, claim, purchase)
	}
	switch verdict := s.Outcome(); {
	case err != nil:
	case verdict == waste.Wasted:
		_, err = t.count(ctx, claim, purchase, "NodeClaim "+claim.Name+" "+r.cause)
	case verdict == waste.Useful:
		t.breaker.Useful(purchase)
	}
	return err
}

func (t *Tracker) describe(ctx context.Context, claim *karpv1.NodeClaim, kind waste.Removal) (waste.Server, error) {
	until := t.clock.Now()
	if claim.DeletionTimestamp != nil {
		until = claim.DeletionTimestamp.Time
	}
	var node corev1.Node
	if name := claim.Status.NodeName; name != "" {
		if err := t.client.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return waste.Server{}, fmt.Errorf("reading Node %s: %w", name, err)
		}
	}
	// Repair waits a long time for a node that is not Ready.
	if failed := nodeutils.GetCondition(&node, corev1.NodeReady).LastTransitionTime; kind == waste.Fault && !kube.IsReady(&node) && !failed.IsZero() {
		until = failed.Time
	}
	return waste.Server{
		Age: until.Sub(claim.CreationTimestamp.Time), Removal: kind, Initialized: nodeclaim.Initialized(claim),
		Healthy: kube.IsReady(&node) && !nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted).IsTrue(),
	}, nil
}

// isNeeded reports whether a pod that the NodeClaim was bought for is on its node, on a node that it was to replace, or on none.
func (t *Tracker) isNeeded(ctx context.Context, claim *karpv1.NodeClaim, purchase waste.Purchase) (bool, error) {
	nodeNames := sets.New("", claim.Status.NodeName)
	for _, id := range Replaces(claim) {
		nodes, err := kube.ListNodes(ctx, t.client, client.MatchingFields{"spec.providerID": id.ProviderID()})
		if err != nil {
			return false, err
		}
		for _, node := range nodes {
			nodeNames.Insert(node.Name)
		}
	}
	for nodeName := range nodeNames {
		pods, err := kube.ListPods(ctx, t.client, kube.OnNode(nodeName))
		if err != nil {
			return false, err
		}
		for _, pod := range pods {
			if podutils.IsActive(pod) && isBoughtFor(claim, purchase, pod) {
				return true, nil
			}
		}
	}
	return false, nil
}
