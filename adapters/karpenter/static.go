package karpenter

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
)

// staticRecheck is how soon a static pool that waits for a plan looks again.
const staticRecheck = 10 * time.Second

// staticGate runs core's static provisioning only while the pool could get a
// server. Core would make a refused claim again at once, and all scaling in the
// cluster waits on every claim that has no server.
type staticGate struct {
	core     *static.Controller
	provider *CloudProvider
	cluster  *state.Cluster
}

// Register takes the place, and the name, of core's own.
func (g *staticGate) Register(_ context.Context, m manager.Manager) error {
	leaving := predicate.Funcs{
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
	return builder.ControllerManagedBy(m).Named(g.core.Name()).
		For(&karpv1.NodePool{}, builder.WithPredicates(nodepoolutils.IsManagedPredicateFuncs(g.provider), nodepoolutils.IsStaticPredicateFuncs(), scaledOrReady)).
		Watches(&karpv1.NodeClaim{}, nodepoolutils.NodeClaimEventHandler(nodepoolutils.WithClient(m.GetClient()), nodepoolutils.WithStaticOnly), builder.WithPredicates(leaving)).
		Complete(reconcile.AsReconciler(m.GetClient(), g))
}

func (g *staticGate) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	if pool.Spec.Replicas == nil || !nodepoolutils.IsManaged(pool, g.provider) || !pool.StatusConditions().Root().IsTrue() {
		return reconcile.Result{}, nil
	}
	m, err := g.provider.menuOf(ctx, pool)
	if err != nil {
		return reconcile.Result{RequeueAfter: staticRecheck}, nil //nolint:nilerr // The class's status tells of what cannot be read.
	}
	obstacle, servable := m.obstacle(g.provider.supply(ctx), anyPlan)
	if servable {
		return g.core.Reconcile(ctx, pool)
	}
	if running, _, leaving := g.cluster.NodePoolState.GetNodeCount(pool.Name); int64(running+leaving) < *pool.Spec.Replicas {
		g.provider.config.Recorder.Publish(staticPoolWaits(pool, obstacle))
		g.provider.recheck(ctx, obstacle)
	}
	return reconcile.Result{RequeueAfter: staticRecheck}, nil
}
