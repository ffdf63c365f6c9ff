package core

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	static "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// recheckInterval is how soon a static NodePool that waits for a plan is checked again.
const recheckInterval = 10 * time.Second

// CanLaunchStatic reports whether a static NodePool that has so many nodes has an available plan.
type CanLaunchStatic func(ctx context.Context, pool *karpv1.NodePool, nodes int) bool

// staticController runs core's static provisioning only while the NodePool has an available plan.
// Core would recreate a rejected NodeClaim at once, and all scaling in the cluster waits a moment for each new one.
type staticController struct {
	core      *static.Controller
	state     *state.NodePoolState
	canLaunch CanLaunchStatic
}

// Register has core's name, and watches what core's controller watches.
func (c staticController) Register(_ context.Context, m manager.Manager) error {
	deletionBegan := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectOld.GetDeletionTimestamp().IsZero() && !e.ObjectNew.GetDeletionTimestamp().IsZero()
		},
	}
	scaledOrReady := kube.OnlyUpdatesThat(static.HasNodePoolReplicaOrStatusChanged)
	staticPoolOfClaim := nodepoolutils.NodeClaimEventHandler(nodepoolutils.WithClient(m.GetClient()), nodepoolutils.WithStaticOnly)
	return builder.ControllerManagedBy(m).Named(c.core.Name()).
		For(&karpv1.NodePool{}, builder.WithPredicates(nodepoolutils.IsStaticPredicateFuncs(), scaledOrReady)).
		Watches(&karpv1.NodeClaim{}, staticPoolOfClaim, builder.WithPredicates(deletionBegan)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func (c staticController) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	if pool.Spec.Replicas == nil || !kube.IsOurs(pool.Spec.Template.Spec.NodeClassRef) || !pool.StatusConditions().Root().IsTrue() {
		return reconcile.Result{}, nil
	}
	running, _, pendingDisruption := c.state.GetNodeCount(pool.Name)
	if !c.canLaunch(ctx, pool, running+pendingDisruption) {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	return c.core.Reconcile(ctx, pool)
}

// staleStateDelay is far longer than core takes to record a NodeClaim's deletion.
const staleStateDelay = 10 * time.Second

// staleStateController removes a stale entry that a race leaves in core's state.
//
// A static NodePool that scales down deletes a NodeClaim, and then marks it as deleting.
// A NodeClaim too new for a finalizer can be gone between the two steps. Core then counts
// it forever against limits.nodes, which can keep the NodePool from replacing any node.
type staleStateController struct {
	client client.Reader
	state  *state.NodePoolState
}

// staleEntry is a NodeClaim that was deleted before it had a server.
type staleEntry struct{ claim, pool string }

func (c *staleStateController) Register(_ context.Context, m manager.Manager) error {
	return builder.TypedControllerManagedBy[staleEntry](m).Named("nodeclaim.stalestate").
		Watches(&karpv1.NodeClaim{}, handler.TypedFuncs[client.Object, staleEntry]{DeleteFunc: onDelete}).
		Complete(reconcile.TypedFunc[staleEntry](c.remove))
}

func onDelete(_ context.Context, deletion event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[staleEntry]) {
	if claim, ok := deletion.Object.(*karpv1.NodeClaim); ok && claim.Status.ProviderID == "" {
		queue.AddAfter(staleEntry{claim.Name, claim.Labels[karpv1.NodePoolLabelKey]}, staleStateDelay)
	}
}

func (c *staleStateController) remove(ctx context.Context, stale staleEntry) (reconcile.Result, error) {
	err := c.client.Get(ctx, client.ObjectKey{Name: stale.claim}, &karpv1.NodeClaim{})
	if apierrors.IsNotFound(err) {
		// Core no longer knows the NodeClaim's NodePool, which Cleanup needs.
		c.state.SetNodeClaimMapping(stale.pool, stale.claim)
		c.state.Cleanup(stale.claim)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
