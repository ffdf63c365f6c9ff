// Package reservationrelease takes each reserved node through its steps: DaemonSet pods, the planned pods, and then any pod.
package reservationrelease

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// interval is how often reserved nodes are checked. Nothing runs while no node is reserved.
const interval = time.Second

// Controller checks all reserved nodes together, so that it reads the pending pods once.
type Controller struct {
	clock  clock.PassiveClock
	client client.Client
	stack  *core.Stack
}

func NewController(clk clock.PassiveClock, kubeClient client.Client, stack *core.Stack) *Controller {
	return &Controller{clk, kubeClient, stack}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("node.reservationrelease").
		Watches(&corev1.Node{}, handler.Funcs{CreateFunc: checkSoon[event.CreateEvent], UpdateFunc: checkSoon[event.UpdateEvent]}, kube.Where(isReserved)).
		Complete(singleton.AsReconciler(c))
}

func isReserved(node *corev1.Node) bool { return node.Labels[v1alpha2.ReservationKey] != "" }

// checkSoon lets the events of many nodes share one check.
func checkSoon[Event any](_ context.Context, _ Event, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	queue.AddAfter(reconcile.Request{}, interval/4)
}

// Reconcile returns no error for a single node, because the back-off would delay all the others.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	nodes, err := kube.ListNodes(ctx, c.client)
	if err != nil {
		return reconciler.Result{}, err
	}
	reserved := slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return !isReserved(node) })
	if len(reserved) == 0 {
		return reconciler.Result{}, nil
	}
	waiting, err := c.waitingPods(ctx, nodes)
	if err != nil {
		return reconciler.Result{}, err
	}
	daemons, err := c.stack.DaemonSetPods(ctx)
	if err != nil {
		return reconciler.Result{}, err
	}
	for _, node := range reserved {
		if err := c.advance(ctx, node, waiting, daemons); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			log.FromContext(ctx).Error(err, "failed updating a reservation, will retry", "Node", node.Name)
		}
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (c *Controller) advance(ctx context.Context, node *corev1.Node, waiting waitingPods, daemons core.DaemonSetPods) error {
	// Registration copies the NodeClaim's labels to the Node, and would bring the reservation's back.
	if node.Labels[karpv1.NodeRegisteredLabelKey] != "true" {
		return nil
	}
	current, err := c.read(ctx, node, waiting, daemons)
	if err != nil {
		return err
	}
	changed := node.DeepCopy()
	reservation.Apply(changed, current.Admission(c.clock.Now()))
	if equality.Semantic.DeepEqual(node, changed) {
		return nil
	}
	// The patch replaces the whole list of taints, which other controllers change too.
	return c.client.Patch(ctx, changed, kube.LockedPatch(node))
}

func (c *Controller) read(ctx context.Context, node *corev1.Node, waiting waitingPods, daemons core.DaemonSetPods) (domain.Reservation, error) {
	claim, err := nodeutils.NodeClaimForNode(ctx, c.client, node)
	if nodeutils.IsNodeClaimNotFoundError(err) || nodeutils.IsDuplicateNodeClaimError(err) {
		// The zero value is past its deadline.
		return domain.Reservation{}, nil
	} else if err != nil {
		return domain.Reservation{}, err
	}
	bound, err := nodeutils.GetPods(ctx, c.client, node.Name)
	if err != nil {
		return domain.Reservation{}, err
	}
	id := node.Labels[v1alpha2.ReservationKey]
	blocked := daemons.OfNode(node.Labels, claim.Spec.Taints).BlockedBy(reservation.Taint(id))
	current := domain.Reservation{
		Created:           claim.CreationTimestamp.Time,
		Initialized:       nodeclaim.TrueSince(claim, karpv1.ConditionTypeInitialized),
		IsReplacement:     len(purchase.Replaces(claim)) > 0,
		LacksDaemonSetPod: slices.ContainsFunc(blocked, func(daemon core.DaemonSetPod) bool { return !hasPodOf(bound, daemon.DaemonSet) }),
		HasPodToBind:      waiting.tolerating.Has(id),
	}
	for shape := range reservation.Planned(claim.Annotations).Without(bound) {
		current.HasPodToEvict = current.HasPodToEvict || waiting.toEvict.Has(shape)
		if created := waiting.newestPending[shape]; created.After(current.PodWithoutToleration) {
			current.PodWithoutToleration = created
		}
	}
	return current, nil
}

func hasPodOf(pods []*corev1.Pod, owner types.UID) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		ref := metav1.GetControllerOfNoCopy(pod)
		return ref != nil && ref.UID == owner
	})
}

// waitingPods is the pods that some reserved node may be waiting for.
type waitingPods struct {
	// tolerating holds the reservations that a pending pod tolerates.
	tolerating sets.Set[string]
	// newestPending holds when the newest pending pod of each shape was created.
	newestPending map[reservation.Shape]time.Time
	// toEvict holds the shapes of the pods on nodes that are being disrupted.
	toEvict sets.Set[reservation.Shape]
}

func (c *Controller) waitingPods(ctx context.Context, nodes []*corev1.Node) (waitingPods, error) {
	waiting := waitingPods{tolerating: sets.New[string](), newestPending: map[reservation.Shape]time.Time{}, toEvict: sets.New[reservation.Shape]()}
	pending, err := kube.ListPods(ctx, c.client, kube.OnNode(""))
	if err != nil {
		return waiting, err
	}
	for _, pod := range pending {
		if !podutils.IsActive(pod) {
			continue
		}
		waiting.tolerating.Insert(reservation.OfPod(pod)...)
		if shape := reservation.ShapeOf(pod); pod.CreationTimestamp.After(waiting.newestPending[shape]) {
			waiting.newestPending[shape] = pod.CreationTimestamp.Time
		}
	}

	var disrupted []string
	for _, node := range nodes {
		if kube.IsDisrupted(node) {
			disrupted = append(disrupted, node.Name)
		}
	}
	leaving, err := nodeutils.GetPods(ctx, c.client, disrupted...)
	if err != nil {
		return waiting, fmt.Errorf("listing the pods of disrupted nodes: %w", err)
	}
	for _, pod := range leaving {
		if podutils.IsReschedulable(pod) {
			waiting.toEvict.Insert(reservation.ShapeOf(pod))
		}
	}
	return waiting, nil
}
