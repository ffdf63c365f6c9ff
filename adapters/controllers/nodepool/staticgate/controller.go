// Package staticgate runs core's static provisioning only while the NodePool has an
// available plan. Core would recreate a rejected NodeClaim at once, and all scaling
// in the cluster waits a moment for each new one.
package staticgate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	static "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// recheckInterval is how soon a static NodePool that waits for a plan is checked again.
const recheckInterval = 10 * time.Second

// StaticProvisioner is core's static provisioning controller.
type StaticProvisioner interface {
	reconcile.ObjectReconciler[*karpv1.NodePool]
	Name() string
}

// Controller takes the place and the name of core's controller.
type Controller struct {
	Core          StaticProvisioner
	State         *state.NodePoolState
	Recorder      events.Recorder
	InstanceTypes *instancetype.Provider
}

// Register implements Karpenter's controller interface. It watches what core's controller watches.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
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
	return builder.ControllerManagedBy(m).Named(c.Core.Name()).
		For(&karpv1.NodePool{}, builder.WithPredicates(nodepoolutils.IsStaticPredicateFuncs(), scaledOrReady)).
		Watches(&karpv1.NodeClaim{}, staticPoolOfClaim, builder.WithPredicates(deletionBegan)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile calls core if a plan is available. Otherwise it says why the NodePool waits.
func (c *Controller) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	if pool.Spec.Replicas == nil || !kube.IsOurs(pool.Spec.Template.Spec.NodeClassRef) || !pool.StatusConditions().Root().IsTrue() {
		return reconcile.Result{}, nil
	}
	set, err := c.InstanceTypes.ForNodePool(ctx, pool)
	if err != nil {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil //nolint:nilerr // The NodeClass's status reports the cause.
	}
	obstacle, available := set.Obstacle(c.InstanceTypes.AvailabilityIn(instancetype.WithSpendingRules(ctx), pool, set), instancetype.AnyPlan)
	if available {
		return c.Core.Reconcile(ctx, pool)
	}
	running, _, pendingDisruption := c.State.GetNodeCount(pool.Name)
	if nodes := int64(running + pendingDisruption); nodes < *pool.Spec.Replicas {
		cause := cmp.Or(obstacle.Message, "its UpCloudNodeClass offers no plan that it allows")
		c.Recorder.Publish(kube.Warning(pool, "NoPlanAvailable", fmt.Sprintf("NodePool %s has %d of %d replicas, and waits: %s", pool.Name, nodes, *pool.Spec.Replicas, cause)))
		c.InstanceTypes.RecheckQuota(ctx, obstacle)
	}
	return reconcile.Result{RequeueAfter: recheckInterval}, nil
}
