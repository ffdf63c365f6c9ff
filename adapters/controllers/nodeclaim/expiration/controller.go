// Package expiration makes a node drift ahead of its expireAfter, so that it is replaced as any drifted node is.
// It runs core's controller, which deletes a NodeClaim and checks nothing, only where that is asked for.
package expiration

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// recheckInterval applies to an expired NodeClaim that is not deleted yet.
const recheckInterval = 10 * time.Second

// Core is core's expiration controller.
type Core interface {
	reconcile.ObjectReconciler[*karpv1.NodeClaim]
	Name() string
}

// Controller takes the place and the name of core's controller.
type Controller struct {
	Core      Core
	Clock     clock.PassiveClock
	Client    client.Client
	Recorder  events.Recorder
	Snapshots snapshot.Source
	Breaker   *disruption.CircuitBreaker
}

// Register implements Karpenter's controller interface.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named(c.Core.Name()).For(&karpv1.NodeClaim{}).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile waits for the NodeClaim's next deadline.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	expiresAt, expires := nodeclaim.ExpiresAt(claim)
	if !expires || !kube.IsOurs(claim.Spec.NodeClassRef) || claim.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	begins := drift.ExpiryBegins(claim.CreationTimestamp.Time, *claim.Spec.ExpireAfter.Duration)
	if left := begins.Sub(c.Clock.Now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	return c.replace(ctx, claim, expiresAt)
}

// replace makes the NodeClaim drift if drift can replace it.
func (c *Controller) replace(ctx context.Context, claim *karpv1.NodeClaim, expiresAt time.Time) (reconcile.Result, error) {
	pool := &karpv1.NodePool{}
	if err := c.Client.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	isReplaced := pool.Name != "" && nodepool.SettingsOf(pool).ProtectWorkloads && nodeclaim.Initialized(claim)
	if isReplaced && claim.Annotations[v1alpha2.AnnotationExpiresAt] == "" {
		if err := kube.Stamp(ctx, c.Client, claim, v1alpha2.AnnotationExpiresAt, expiresAt); err != nil {
			return reconcile.Result{}, err
		}
	}
	if left := expiresAt.Sub(c.Clock.Now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	if isReplaced && claim.Spec.TerminationGracePeriod == nil {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	return c.expire(ctx, claim)
}

// expire deletes a NodeClaim that has a terminationGracePeriod, or that drift does not replace.
func (c *Controller) expire(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	_, isStopped := nodeclaim.StopOf(claim)
	isBeingReplaced := nodeclaim.Condition(claim, karpv1.ConditionTypeDisruptionReason).IsTrue()
	if isStopped || isBeingReplaced || !c.Breaker.Allows(ctx, claim) {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	snapshot, err := c.Snapshots(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if blocker := snapshot.Check(protection.Replacement, claim.Status.NodeName).Blocker; blocker.Blocks() {
		c.Recorder.Publish(drain.Blocked(claim, protection.Replacement, blocker))
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	if err := nodeclaim.StoreRemoval(ctx, c.Client, claim, nodeclaim.Removal{At: c.Clock.Now(), Reason: nodeclaim.ForExpiry}); err != nil {
		return reconcile.Result{}, err
	}
	return c.Core.Reconcile(ctx, claim)
}
