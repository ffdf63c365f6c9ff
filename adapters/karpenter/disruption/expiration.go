package disruption

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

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

type coreExpiration = reconcile.ObjectReconciler[*karpv1.NodeClaim]

// Expiration makes a node drift ahead of its expireAfter, so that it is replaced as any drifted node is.
// It lets core delete the NodeClaim only where that is asked for.
type Expiration struct {
	clock     clock.PassiveClock
	client    client.Client
	recorder  events.Recorder
	snapshots snapshot.Source
	breaker   *CircuitBreaker
}

func NewExpiration(
	clk clock.PassiveClock, kubeClient client.Client, recorder events.Recorder, snapshots snapshot.Source,
	breaker *CircuitBreaker,
) *Expiration {
	return &Expiration{clk, kubeClient, recorder, snapshots, breaker}
}

// Expire is a core.Expire. It waits for the NodeClaim's next deadline.
func (e *Expiration) Expire(ctx context.Context, claim *karpv1.NodeClaim, ofCore coreExpiration) (reconcile.Result, error) {
	expiresAt, expires := nodeclaim.ExpiresAt(claim)
	if !expires || !kube.IsOurs(claim.Spec.NodeClassRef) || claim.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	begins := drift.ExpiryBegins(claim.CreationTimestamp.Time, *claim.Spec.ExpireAfter.Duration)
	if left := begins.Sub(e.clock.Now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	return e.replace(ctx, claim, expiresAt, ofCore)
}

// replace makes the NodeClaim drift if drift can replace it.
func (e *Expiration) replace(ctx context.Context, claim *karpv1.NodeClaim, expiresAt time.Time, ofCore coreExpiration) (reconcile.Result, error) {
	pool := &karpv1.NodePool{}
	if err := e.client.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	isReplaced := pool.Name != "" && nodepool.SettingsOf(pool).ProtectWorkloads && nodeclaim.Initialized(claim)
	if isReplaced && claim.Annotations[v1alpha2.AnnotationExpiresAt] == "" {
		if err := kube.Stamp(ctx, e.client, claim, v1alpha2.AnnotationExpiresAt, expiresAt); err != nil {
			return reconcile.Result{}, err
		}
	}
	if left := expiresAt.Sub(e.clock.Now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	if isReplaced && claim.Spec.TerminationGracePeriod == nil {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	return e.force(ctx, claim, ofCore)
}

// force deletes a NodeClaim that has a terminationGracePeriod, or that drift does not replace.
func (e *Expiration) force(ctx context.Context, claim *karpv1.NodeClaim, ofCore coreExpiration) (reconcile.Result, error) {
	_, isStopped := nodeclaim.StopOf(claim)
	isBeingReplaced := nodeclaim.Condition(claim, karpv1.ConditionTypeDisruptionReason).IsTrue()
	if isStopped || isBeingReplaced || !e.breaker.Allows(ctx, claim) {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	snapshot, err := e.snapshots(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if blocker := snapshot.Check(protection.Replacement, claim.Status.NodeName).Blocker; blocker.Blocks() {
		e.recorder.Publish(drain.Blocked(claim, protection.Replacement, blocker))
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	if err := nodeclaim.StoreRemoval(ctx, e.client, claim, nodeclaim.Removal{At: e.clock.Now(), Reason: nodeclaim.ForExpiry}); err != nil {
		return reconcile.Result{}, err
	}
	return ofCore.Reconcile(ctx, claim)
}
