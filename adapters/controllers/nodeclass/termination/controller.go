// Package termination keeps a deleted NodeClass until its last NodeClaim is gone.
package termination

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// upcloudToolsFinalizer was set by the upcloud-tools provider, and nothing else would now remove it.
const upcloudToolsFinalizer = "upcloud.com/nodeclass-finalizer"

type Controller struct {
	client   client.Client
	recorder events.Recorder
}

func NewController(kubeClient client.Client, recorder events.Recorder) *Controller {
	return &Controller{kubeClient, recorder}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclass.termination").
		For(&v1alpha2.UpCloudNodeClass{}).
		Watches(&karpv1.NodeClaim{}, kube.EnqueueClass(classOfClaim), builder.WithPredicates(kube.OnlyDeletions())).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile adds the finalizer, or removes it when that is safe.
func (c *Controller) Reconcile(ctx context.Context, class *v1alpha2.UpCloudNodeClass) (reconcile.Result, error) {
	stored := class.DeepCopy()
	if class.DeletionTimestamp.IsZero() {
		controllerutil.AddFinalizer(class, v1alpha2.Finalizer)
	} else {
		claims, err := kube.ListNodeClaims(ctx, c.client, nodeclaimutils.ForNodeClass(class))
		if err != nil {
			return reconcile.Result{}, err
		}
		if len(claims) > 0 {
			c.recorder.Publish(waitingOnNodeClaims(class, claims))
			// Events expire, so this one is repeated.
			return reconcile.Result{RequeueAfter: 10 * time.Minute}, nil
		}
		controllerutil.RemoveFinalizer(class, v1alpha2.Finalizer)
		controllerutil.RemoveFinalizer(class, upcloudToolsFinalizer)
	}
	if slices.Equal(stored.Finalizers, class.Finalizers) {
		return reconcile.Result{}, nil
	}
	return kube.RetryConflict(c.client.Patch(ctx, class, kube.LockedPatch(stored)))
}

func classOfClaim(_ context.Context, claim *karpv1.NodeClaim) *karpv1.NodeClassReference {
	return claim.Spec.NodeClassRef
}

func waitingOnNodeClaims(class *v1alpha2.UpCloudNodeClass, claims []*karpv1.NodeClaim) events.Event {
	names := slices.Sorted(maps.Keys(kube.ByName(claims)))
	return kube.Normal(class, "WaitingOnNodeClaims", fmt.Sprintf(
		"UpCloudNodeClass %s is deleted when no NodeClaim uses it; delete its NodePools, or these NodeClaims: %s", class.Name, advice.Truncate(names, 5)))
}
