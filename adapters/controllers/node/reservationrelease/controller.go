// Package reservationrelease takes each reserved node through its steps: DaemonSet pods, the planned pods, and then any pod.
package reservationrelease

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// interval is how often reserved nodes are checked. Nothing runs while no node is reserved.
const interval = time.Second

// Controller checks all reserved nodes together, so that it reads the pending pods once.
type Controller struct {
	clock         clock.PassiveClock
	client        client.Client
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	losses        *state.Losses
	// started is the time of the first check. No pod could get a toleration while no leader ran.
	started time.Time
}

func NewController(
	clk clock.PassiveClock, kubeClient client.Client, stack *core.Stack, instanceTypes *instancetype.Provider, losses *state.Losses,
) *Controller {
	return &Controller{clock: clk, client: kubeClient, stack: stack, instanceTypes: instanceTypes, losses: losses}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("node.reservationrelease").
		Watches(&corev1.Node{}, kube.EnqueueSingletonAfter(interval/4), kube.Where(isReserved)).
		Complete(singleton.AsReconciler(c))
}

func isReserved(node *corev1.Node) bool { return reservation.IsReserved(node.Labels) }

// Reconcile returns no error for a single node, because the back-off would delay all the others.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if c.stack.IsResuming() {
		return reconciler.Result{RequeueAfter: interval}, nil
	}
	c.started = cmp.Or(c.started, c.clock.Now())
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
	bound, err := nodeutils.GetPods(ctx, c.client, node.Name)
	if err != nil {
		return err
	}
	current, err := c.read(ctx, node, bound, waiting, daemons)
	if err != nil {
		return err
	}
	changed := node.DeepCopy()
	reservation.Apply(changed, current.Admission(c.clock.Now()))
	// In the same patch, so that no other pod is bound between the reservation and the restriction of an expensive node.
	// The steering controller decides from then on.
	reservation.Restrict(changed, snapshot.AnyUnmovable(bound, c.clock.Now()))
	if equality.Semantic.DeepEqual(node, changed) {
		return nil
	}
	// The patch replaces the whole list of taints, which other controllers change too.
	return c.client.Patch(ctx, changed, kube.LockedPatch(node))
}

func (c *Controller) read(
	ctx context.Context, node *corev1.Node, bound []*corev1.Pod, waiting waitingPods, daemons core.DaemonSetPods,
) (domain.Reservation, error) {
	claim, err := nodeutils.NodeClaimForNode(ctx, c.client, node)
	if nodeutils.IsNodeClaimNotFoundError(err) || nodeutils.IsDuplicateNodeClaimError(err) {
		// The zero value is past its deadline.
		return domain.Reservation{}, nil
	} else if err != nil {
		return domain.Reservation{}, err
	}
	id := node.Labels[v1alpha2.ReservationKey]
	blocked := daemons.OfNode(node.Labels, claim.Spec.Taints).BlockedBy(reservation.Taint(id))
	current := domain.Reservation{
		Created:           claim.CreationTimestamp.Time,
		Hold:              reservation.HoldOf(claim.Annotations),
		Move:              c.stack.MoveOf(claim),
		LacksDaemonSetPod: blocked.AnyMissingFrom(bound),
		HasPodToBind:      waiting.tolerating.Has(id),
	}
	if initialized := nodeclaim.TrueSince(claim, karpv1.ConditionTypeInitialized); !initialized.IsZero() {
		current.Usable = lo.Latest(initialized, c.started)
	}
	missing := reservation.Planned(claim.Annotations).Without(bound)
	current.HasPodToEvict = waiting.toEvict.HasAny(lo.Keys(missing)...)
	current.NewestPendingPod = waiting.newestOf(missing)
	current.HasLostPod = len(missing) > 0 && c.hasLostPod(claim)
	current.IsContested = waiting.anyOtherFits(node, claim, missing)
	current.AttractsStray = waiting.anyStrayFits(node, claim, bound)
	if current.HasPodToEvict || current.HasLostPod || current.Move != domain.NoMove {
		current.Pressure, err = c.instanceTypes.Pressure(ctx, c.stack, claim.Labels[karpv1.NodePoolLabelKey], claim.Labels[corev1.LabelInstanceTypeStable])
	}
	return current, err
}

func (c *Controller) hasLostPod(claim *karpv1.NodeClaim) bool {
	bought, _ := purchase.Of(claim)
	return slices.ContainsFunc(c.losses.Get().Recent(c.clock.Now()), func(loss displacement.Loss) bool {
		return slices.Contains(bought.Workloads, loss.Workload)
	})
}
