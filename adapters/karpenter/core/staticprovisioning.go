package core

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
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
	scaledOrReady := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*karpv1.NodePool)
		after, _ := e.ObjectNew.(*karpv1.NodePool)
		return static.HasNodePoolReplicaOrStatusChanged(before, after)
	}}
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
