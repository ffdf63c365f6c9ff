package purchase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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
	return t.review(ctx, claim, t.removalOf(claim))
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

// ReviewPool is Review for all the NodeClaims of a NodePool.
func (t *Tracker) ReviewPool(ctx context.Context, name string) error {
	claims, err := kube.ListNodeClaims(ctx, t.client, client.MatchingLabels{karpv1.NodePoolLabelKey: name})
	for _, claim := range claims {
		err = errors.Join(err, t.Review(ctx, claim))
	}
	return err
}

// ReviewDisruption is Review for a NodeClaim that is about to be disrupted for this reason.
func (t *Tracker) ReviewDisruption(ctx context.Context, claim *karpv1.NodeClaim, reason karpv1.DisruptionReason) error {
	if r := t.disruptionOf(claim, reason); r.kind != waste.Voluntary {
		return t.review(ctx, claim, r)
	}
	return nil
}

// removal is why a NodeClaim is being removed. cause completes the sentence "NodeClaim x ...".
type removal struct {
	kind  waste.Removal
	cause string
}

func (t *Tracker) removalOf(claim *karpv1.NodeClaim) removal {
	fault := claim.Annotations[v1alpha2.AnnotationRemovedFor]
	disruption := nodeclaim.Condition(claim, karpv1.ConditionTypeDisruptionReason)
	if _, isStopped := nodeclaim.StopOf(claim); isStopped {
		fault = nodeclaim.Interrupted
	}
	switch {
	case fault == nodeclaim.Interrupted && claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot:
		return removal{kind: waste.Expected}
	case fault != "":
		return removal{waste.Lost, fmt.Sprintf("failed with the event %s; check the node's boot, and what may stop its server", fault)}
	case claim.DeletionTimestamp == nil:
		return removal{kind: waste.NotRemoved}
	case disruption.IsTrue():
		return t.disruptionOf(claim, karpv1.DisruptionReason(disruption.Reason))
	case nodeclaim.IsExpired(claim, claim.DeletionTimestamp.Time):
		return t.expiryOf(claim)
	}
	return removal{kind: waste.Voluntary}
}

func (t *Tracker) disruptionOf(claim *karpv1.NodeClaim, reason karpv1.DisruptionReason) removal {
	drifted := nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted)
	// Core removes a drifted node that has no pods as empty, before it looks at drift.
	mayBeForDrift := reason == karpv1.DisruptionReasonDrifted || reason == karpv1.DisruptionReasonEmpty
	switch {
	case reason == karpv1.DisruptionReasonUnhealthy:
		return removal{waste.Lost, "became unhealthy soon after its launch; check the node's conditions"}
	case !mayBeForDrift || !drifted.IsTrue():
		return removal{kind: waste.Voluntary}
	case drifted.Reason == string(drift.TemplateChanged) || drifted.Reason == string(drift.NoRoomForDaemonSet):
		return removal{kind: waste.Expected}
	case drifted.Reason == string(drift.Expiring):
		return t.expiryOf(claim)
	}
	return removal{waste.Lost, fmt.Sprintf("drifted soon after its launch (%s) although nothing was edited; check what changes its labels or annotations", drifted.Reason)}
}

// expiryOf judges by the NodeClaim's expireAfter, because a node is replaced ahead of that.
func (t *Tracker) expiryOf(claim *karpv1.NodeClaim) removal {
	after := claim.Spec.ExpireAfter.Duration
	if after == nil || *after >= t.youngAge {
		return removal{kind: waste.Expected}
	}
	return removal{waste.Lost, fmt.Sprintf("expired after %s; raise the NodePool's expireAfter", *after)}
}

func (t *Tracker) review(ctx context.Context, claim *karpv1.NodeClaim, r removal) error {
	purchase, found := Of(claim)
	mayHaveServer := claim.Status.ProviderID != "" || claim.Annotations[v1alpha2.AnnotationLaunchAttempt] != ""
	if !found || !mayHaveServer {
		return nil
	}
	s, until, err := t.describe(ctx, claim, r.kind)
	if err != nil {
		return err
	}
	// The pods are listed only if the verdict depends on them.
	s.Needed = true
	if s.Outcome() == waste.Wasted && len(purchase.Workloads) > 0 {
		s.Needed, err = t.isNeeded(ctx, claim, purchase)
	}
	switch verdict := s.Outcome(); {
	case err != nil:
	case verdict == waste.Wasted:
		_, err = t.count(ctx, claim, waste.Waste{Purchase: purchase, Cause: "NodeClaim " + claim.Name + " " + r.cause, Since: until})
	case verdict == waste.Useful:
		t.breaker.Useful(purchase)
	}
	return err
}

// describe also returns until when the server was of use.
func (t *Tracker) describe(ctx context.Context, claim *karpv1.NodeClaim, kind waste.Removal) (_ waste.Server, until time.Time, _ error) {
	until = t.clock.Now()
	if claim.DeletionTimestamp != nil {
		until = claim.DeletionTimestamp.Time
	}
	var node corev1.Node
	if name := claim.Status.NodeName; name != "" {
		if err := t.client.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return waste.Server{}, until, fmt.Errorf("reading Node %s: %w", name, err)
		}
	}
	// Repair waits a long time for a node that is not Ready.
	if failed := nodeutils.GetCondition(&node, corev1.NodeReady).LastTransitionTime; kind == waste.Lost && !kube.IsReady(&node) && !failed.IsZero() {
		until = failed.Time
	}
	return waste.Server{
		IsYoung: until.Sub(claim.CreationTimestamp.Time) < t.youngAge, Removal: kind, Initialized: nodeclaim.Initialized(claim),
		Healthy: kube.IsReady(&node) && !nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted).IsTrue(),
	}, until, nil
}

// isNeeded reports whether a pod that the NodeClaim was bought for is on its node, on a node that it was to replace, or on none.
func (t *Tracker) isNeeded(ctx context.Context, claim *karpv1.NodeClaim, purchase waste.Purchase) (bool, error) {
	nodeNames := sets.New("", claim.Status.NodeName)
	for _, id := range nodeclaim.Replaces(claim) {
		nodes, err := kube.ListNodes(ctx, t.client, client.MatchingFields{"spec.providerID": id.ProviderID()})
		if err != nil {
			return false, err
		}
		for _, node := range nodes {
			nodeNames.Insert(node.Name)
		}
	}
	pods := slices.Clone(t.stack.VirtualPods(ctx))
	for nodeName := range nodeNames {
		onNode, err := kube.ListPods(ctx, t.client, kube.OnNode(nodeName))
		if err != nil {
			return false, err
		}
		pods = append(pods, onNode...)
	}
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return podutils.IsActive(pod) && isBoughtFor(claim, purchase, pod) }), nil
}
