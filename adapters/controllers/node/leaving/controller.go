// Package leaving keeps new pods away from the nodes that are about to leave.
package leaving

import (
	"context"
	"errors"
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

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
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
