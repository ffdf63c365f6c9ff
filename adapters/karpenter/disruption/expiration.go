package disruption

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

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

// expiryMethod replaces an expired node that only a PodDisruptionBudget blocks. Its drain then waits for that budget, and forces nothing.
// A database operator switches its primary over only once the node is drained, so such a budget never opens by itself.
type expiryMethod struct {
	clock  clock.Clock
	client client.Client
	// drift is core's methods for dynamic and for static NodePools.
	drift []coredisruption.Method
}

func withExpiry(drift []coredisruption.Method, clk clock.Clock, kubeClient client.Client) []coredisruption.Method {
	if len(drift) == 0 {
		return nil
	}
	return append(slices.Clone(drift), expiryMethod{clock: clk, client: kubeClient, drift: drift})
}

func (expiryMethod) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonDrifted }
func (expiryMethod) ConsolidationType() string       { return "expiry" }

// Class is that of repair, because it is the only one for which core does not reject a node that a PodDisruptionBudget blocks.
func (expiryMethod) Class() string { return coredisruption.RepairDisruptionClass }

// ShouldDisrupt makes the other checks that core leaves out for that class. The rules of protection cover a pod's do-not-disrupt.
func (m expiryMethod) ShouldDisrupt(ctx context.Context, c *coredisruption.Candidate) bool {
	if !nodeclaim.IsExpired(c.NodeClaim, m.clock.Now()) || nodeclaim.DriftReason(c.NodeClaim) == "" || c.ValidateNodeDisruptable(m.clock) != nil {
		return false
	}
	limits, limitsErr := pdb.NewLimits(ctx, m.client)
	pods, podsErr := c.Pods(ctx, m.client)
	if err := errors.Join(limitsErr, podsErr); err != nil {
		log.FromContext(ctx).Error(err, "failed checking what blocks an expired node, will retry", "Node", c.Name())
		return false
	}
	_, canEvict := limits.CanEvictPods(pods, m.clock, nil)
	return !canEvict
}

func (m expiryMethod) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	for _, method := range m.drift {
		own := slices.DeleteFunc(slices.Clone(candidates), func(c *coredisruption.Candidate) bool { return !method.ShouldDisrupt(ctx, c) })
		if commands, err := method.ComputeCommands(ctx, budgets, own...); err != nil || len(commands) > 0 {
			return commands, err
		}
	}
	return nil, nil
}
