// Package leaving keeps new pods away from the nodes that are about to leave.
package leaving

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

const interval = 2 * time.Second

// Controller checks all nodes together. Its marks follow from the cluster alone, so a restart loses nothing.
type Controller struct {
	clock     clock.PassiveClock
	client    client.Client
	stack     *core.Stack
	snapshots snapshot.Source
	breaker   *disruption.CircuitBreaker
	hold      billing.Hold
}

func NewController(
	clk clock.PassiveClock, kubeClient client.Client, stack *core.Stack, snapshots snapshot.Source,
	breaker *disruption.CircuitBreaker, hold billing.Hold,
) *Controller {
	return &Controller{clk, kubeClient, stack, snapshots, breaker, hold}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "node.leaving", c)
}

// round holds what all the nodes of one check share. Most checks need neither of the two reads.
type round struct {
	*Controller

	now           time.Time
	isPaused      bool
	pools         map[string]*karpv1.NodePool
	snapshot      func() (*snapshot.Snapshot, error)
	unschedulable func() ([]*corev1.Pod, error)
}

// Reconcile returns no error for a single node, because the back-off would delay all the others.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	claims, claimsErr := kube.ListNodeClaims(ctx, c.client)
	pools, poolsErr := kube.ListNodePools(ctx, c.client)
	if err := errors.Join(claimsErr, poolsErr); err != nil {
		return reconciler.Result{}, err
	}
	r := round{
		Controller: c, now: c.clock.Now(), pools: kube.ByName(pools),
		// This also lets the circuit breaker see an outage in which no node is due for disruption.
		isPaused:      c.breaker.TripCause(ctx) != "",
		snapshot:      sync.OnceValues(func() (*snapshot.Snapshot, error) { return c.snapshots(ctx) }),
		unschedulable: sync.OnceValues(func() ([]*corev1.Pod, error) { return c.stack.UnschedulablePods(ctx) }),
	}
	for _, claim := range claims {
		if err := r.check(ctx, claim); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "failed marking whether a node is about to leave, will retry", "NodeClaim", claim.Name)
		}
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (r round) check(ctx context.Context, claim *karpv1.NodeClaim) error {
	if _, isRunning := nodeclaim.Running(claim); !isRunning || !nodeclaim.Initialized(claim) {
		return nil
	}
	var node corev1.Node
	if err := r.client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	removal, err := r.removalStateOf(ctx, claim, &node)
	if err != nil {
		return err
	}
	admission := removal.Admission(r.now)
	if admission == protection.AnyPod && !isMarked(&node) && node.Annotations[v1alpha2.AnnotationFirstCordonedAt] == "" {
		return nil
	}
	changed := node.DeepCopy()
	mark(changed, admission)
	if admission == protection.NoPod && removal.FirstCordoned.IsZero() {
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha2.AnnotationFirstCordonedAt, r.now.UTC().Format(time.RFC3339))
	}
	if nodeclaim.DriftReason(claim) == "" {
		delete(changed.Annotations, v1alpha2.AnnotationFirstCordonedAt)
	}
	if equality.Semantic.DeepEqual(&node, changed) {
		return nil
	}
	return r.client.Patch(ctx, changed, kube.LockedPatch(&node))
}

func isMarked(node *corev1.Node) bool {
	return kube.HasTaint(node, kube.LeavingTaint) || node.Labels[v1alpha2.LabelCordonedForJobs] != ""
}

// mark uses a cordon and no taint to refuse pods, because DaemonSets tolerate that. It leaves a cordon that someone else has set.
func mark(node *corev1.Node, admission protection.Admission) {
	kube.SetTaint(node, kube.LeavingTaint, admission != protection.AnyPod)
	if admission == protection.NoPod && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha2.LabelCordonedForJobs, "true")
	}
	if admission != protection.NoPod && node.Labels[v1alpha2.LabelCordonedForJobs] != "" {
		node.Spec.Unschedulable = false
		delete(node.Labels, v1alpha2.LabelCordonedForJobs)
	}
}

func (r round) removalStateOf(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (removal protection.RemovalState, err error) {
	pool := r.pools[claim.Labels[karpv1.NodePoolLabelKey]]
	if pool == nil || !nodepool.SettingsOf(pool).ProtectWorkloads || r.isPaused || reservation.IsReserved(node.Labels) {
		return removal, nil
	}
	if nodeclaim.DriftReason(claim) != "" && nodepool.Budget(pool, karpv1.DisruptionReasonDrifted)(1, r.now) > 0 {
		return r.driftState(ctx, claim, node)
	}
	removal.IsEmptyAndNearlyDue, err = r.isEmptyAndNearlyDue(ctx, pool, claim, node)
	return removal, err
}

func (r round) driftState(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (protection.RemovalState, error) {
	removal := protection.RemovalState{IsDrifted: true}
	removal.FirstCordoned, _ = kube.Timestamp(node, v1alpha2.AnnotationFirstCordonedAt) // A damaged value counts as none.
	snapshot, err := r.snapshot()
	if err != nil || snapshot.Node(node.Name).DoNotDisrupt {
		return removal, err
	}
	removal.AwaitsPods = snapshot.Node(node.Name).AwaitsPods(r.now) || node.Labels[v1alpha2.LabelCordonedForJobs] != ""
	if removal.AwaitsPods {
		removal.IsNeeded, err = r.isNeeded(ctx, claim, node)
	}
	return removal, err
}

// isNeeded reports whether the node has room for a pod for which provisioning has found no node.
func (r round) isNeeded(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (bool, error) {
	pending, err := r.unschedulable()
	if err != nil || len(pending) == 0 {
		return false, err
	}
	bound, err := nodeutils.GetPods(ctx, r.client, node.Name)
	if err != nil {
		return false, err
	}
	free := resources.Subtract(node.Status.Allocatable, resources.RequestsForPods(slices.DeleteFunc(bound, podutils.IsTerminal)...))
	return slices.ContainsFunc(pending, func(pod *corev1.Pod) bool { return podspec.FitsOn(pod, node.Labels, claim.Spec.Taints, free) }), nil
}

// isEmptyAndNearlyDue is false for a node that a pod or a CapacityBuffer is planned for, and for one that nothing may remove.
func (r round) isEmptyAndNearlyDue(ctx context.Context, pool *karpv1.NodePool, claim *karpv1.NodeClaim, node *corev1.Node) (bool, error) {
	from, isHeld := nodepool.SettingsOf(pool).PaidFrom(claim)
	if !isHeld || r.hold == 0 || !r.hold.Period().NearlyDue(from, r.now) || !nodeclaim.Condition(claim, karpv1.ConditionTypeConsolidatable).IsTrue() {
		return false, nil
	}
	// A node that is marked stays so while core plans pods for it, because that is only one of the places where they fit.
	isPlannedFor := r.stack.Cluster.IsNodeNominated(claim.Status.ProviderID) && !isMarked(node)
	if pool.Spec.Replicas != nil || isPlannedFor || r.stack.Cluster.HasBufferPods(claim.Status.ProviderID) {
		return false, nil
	}
	pods, err := kube.ListPods(ctx, r.client, kube.OnNode(node.Name))
	if err != nil || slices.ContainsFunc(pods, podutils.IsReschedulable) {
		return false, err
	}
	snapshot, err := r.snapshot()
	if err != nil {
		return false, err
	}
	return !snapshot.Node(node.Name).DoNotDisrupt && !snapshot.Check(protection.Price, node.Name).Blocker.Blocks(), nil
}
