package core

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	utilscontroller "sigs.k8s.io/karpenter/pkg/utils/controller"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// stateRefreshInterval is how often core copies an unchanged NodeClaim into its state.
const stateRefreshInterval = time.Minute

// Placeholder returns what core's state holds for a NodeClaim that has no server. While it returns a wait, there is none yet.
type Placeholder func(context.Context, *karpv1.NodeClaim) (_ *karpv1.NodeClaim, wait time.Duration, _ error)

// nodeClaimInformer keeps one NodeClaim that has no server from stopping all scaling. Core makes no decision while its state
// holds a NodeClaim without a provider ID. After a create request with an unknown outcome, that lasts for minutes.
type nodeClaimInformer struct {
	core        *informer.NodeClaimController
	stack       *Stack
	placeholder Placeholder
}

// Register has core's name and options.
func (c nodeClaimInformer) Register(ctx context.Context, m manager.Manager) error {
	isOurs := func(claim *karpv1.NodeClaim) bool { return kube.IsOurs(claim.Spec.NodeClassRef) }
	workers := utilscontroller.LinearScaleReconciles(utilscontroller.CPUCount(ctx), 10, 3000)
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, 1000*time.Second)
	return builder.ControllerManagedBy(m).Named(c.core.Name()).For(&karpv1.NodeClaim{}, kube.Where(isOurs)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: retries}).Complete(c)
}

func (c nodeClaimInformer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	claim := &karpv1.NodeClaim{}
	err := c.stack.plain.Get(ctx, request.NamespacedName, claim, client.UnsafeDisableDeepCopy)
	if err != nil || claim.Status.ProviderID != "" {
		return c.inform(ctx, request)
	}
	placeholder, wait, err := c.placeholder(ctx, claim)
	if err != nil {
		return reconcile.Result{}, err
	}
	if wait > 0 {
		if _, err := c.inform(ctx, request); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	c.stack.Cluster.UpdateNodeClaim(placeholder)
	return reconcile.Result{}, nil
}

// inform returns no error for a NodeClaim whose NodePool has been deleted. Core updates its state, and then
// fails to add the NodeClaim's cost to the NodePool. It would log that at every retry until the node is gone.
func (c nodeClaimInformer) inform(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	result, err := c.core.Reconcile(ctx, request)
	if apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: stateRefreshInterval}, nil
	}
	return result, err
}

// stateClient is for the controllers that copy Nodes and NodeClaims into core's state. They store nothing.
type stateClient struct {
	client.Client

	clock clock.PassiveClock
}

func (c stateClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, object, options...); err != nil {
		return err
	}
	switch object := object.(type) {
	case *corev1.Node:
		kube.HideSoftTaints(object)
	case *karpv1.NodeClaim:
		// Core counts no terminating node against limits, replicas or budgets, and does not repair one.
		if !c.isCounted(object) {
			object.StatusConditions().SetTrue(karpv1.ConditionTypeInstanceTerminating)
		}
	}
	return nil
}

func (c stateClient) isCounted(claim *karpv1.NodeClaim) bool {
	if stop, isStopped := nodeclaim.StopOf(claim); isStopped {
		return stop.KeepsItsPlace
	}
	if claim.DeletionTimestamp == nil {
		return true
	}
	return nodeclaim.RemovalOf(claim).Reason != nodeclaim.ForExpiry || protection.ExpiryUsesBudget(claim.DeletionTimestamp.Time, c.clock.Now())
}
