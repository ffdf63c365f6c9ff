// Package driftevent publishes an event that names the cause of each NodeClaim's drift.
package driftevent

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// retryInterval applies until the catalog has been read, and the NodeClass's status is current.
const retryInterval = 30 * time.Second

// repeatInterval keeps an event on a NodeClaim whose replacement is blocked. Events expire after an hour.
const repeatInterval = 30 * time.Minute

// Controller also records the field hashes of NodeClaims that an older version or another provider launched.
type Controller struct {
	client        client.Client
	recorder      events.Recorder
	instanceTypes *instancetype.Provider
}

func NewController(kubeClient client.Client, recorder events.Recorder, instanceTypes *instancetype.Provider) *Controller {
	return &Controller{kubeClient, recorder, instanceTypes}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.driftevent").
		For(&karpv1.NodeClaim{}, kube.Where(isDriftedOrLacksHashes)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func isDriftedOrLacksHashes(claim *karpv1.NodeClaim) bool {
	lacksHashes := claim.Annotations[v1alpha2.AnnotationFieldHashes] == "" && claim.Status.ProviderID != ""
	return lacksHashes || nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted).IsTrue()
}

// Reconcile does nothing for a NodeClaim that has its hashes and has not drifted.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if !kube.IsOurs(claim.Spec.NodeClassRef) || !claim.DeletionTimestamp.IsZero() || !isDriftedOrLacksHashes(claim) {
		return reconcile.Result{}, nil
	}
	resolved, err := c.instanceTypes.ForNodeClaim(ctx, claim)
	if err != nil || resolved.Pool == nil {
		return reconcile.Result{}, err
	}
	if drifted := nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted); drifted.IsTrue() {
		c.recorder.Publish(driftDetected(claim, cloudprovider.DriftCauseOf(resolved, claim, drifted.Reason)))
		return reconcile.Result{RequeueAfter: repeatInterval}, nil
	}
	hashes, isCurrent := cloudprovider.FieldHashes(resolved, claim)
	if !isCurrent {
		return reconcile.Result{RequeueAfter: retryInterval}, nil
	}
	return reconcile.Result{}, kube.Annotate(ctx, c.client, claim, v1alpha2.AnnotationFieldHashes, hashes)
}

func driftDetected(claim *karpv1.NodeClaim, cause cloudprovider.DriftCause) events.Event {
	event := kube.Normal(claim, "DriftDetected", "The node is to be replaced, because "+cause.Message)
	event.DedupeTimeout = repeatInterval / 2
	return event
}
