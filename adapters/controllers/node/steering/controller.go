// Package steering keeps new pods off the nodes that are not worth keeping: with soft taints, and on an expensive node with a hard one.
package steering

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/steering"
)

const (
	// delay lets the changes of many pods share one check.
	delay = 2 * time.Second
	// A restriction must soon give way to a pod or a DaemonSet that needs the node, and no event announces that.
	restrictedInterval = 5 * time.Second
	interval           = time.Minute
	// releaseTimeout bounds the removal of the taints at shutdown.
	releaseTimeout = 5 * time.Second
	patchesAtOnce  = 10
)

// Controller checks all nodes together. Its taints follow from the cluster and the stored loads, so a restart corrects whatever a crash has left.
type Controller struct {
	clock  clock.PassiveClock
	client client.Client
	live   kube.LiveReader
	stack  *core.Stack
	loads  *poolload.Reader
}

func NewController(clk clock.PassiveClock, kubeClient client.Client, live kube.LiveReader, stack *core.Stack, loads *poolload.Reader) *Controller {
	return &Controller{clk, kubeClient, live, stack, loads}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	if err := m.Add(manager.RunnableFunc(c.releaseAtShutdown)); err != nil {
		return err
	}
	soon := kube.EnqueueSingletonAfter(delay)
	return builder.ControllerManagedBy(m).Named("node.steering").WatchesRawSource(singleton.Source()).
		Watches(&corev1.Pod{}, soon, builder.WithPredicates(kube.PodCameOrWent())).
		Watches(&corev1.Node{}, soon, builder.WithPredicates(kube.OnlyUpdatesThat(marksDiffer))).
		Watches(&karpv1.NodePool{}, soon).
		Complete(singleton.AsReconciler(c))
}

// marksDiffer sees a Node become initialized, and its reservation end.
func marksDiffer(before, after *corev1.Node) bool {
	return taintsDiffer(before, after) || !maps.Equal(before.Labels, after.Labels)
}

func taintsDiffer(before, after *corev1.Node) bool {
	return !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
}

// Reconcile returns no error for a single node, because the back-off would delay all the others.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	r, err := c.newRound(ctx)
	if err != nil {
		return reconciler.Result{}, err
	}
	result := reconciler.Result{RequeueAfter: interval}
	for _, node := range r.nodes {
		wanted, err := r.marksOf(ctx, node)
		if err == nil {
			err = c.mark(ctx, node, wanted)
		}
		if wanted.mayBeRestricted || err != nil {
			result.RequeueAfter = restrictedInterval
		}
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "failed steering pods, will retry", "Node", node.Name)
		}
	}
	return result, nil
}

// marks is the taints that a node should have. The zero value is none.
type marks struct {
	level                         domain.Level
	mayBeRestricted, isRestricted bool
}

func (c *Controller) mark(ctx context.Context, node *corev1.Node, wanted marks) error {
	// Neither call changes the list of taints in place.
	changed := *node
	kube.SetSteering(&changed, wanted.level)
	reservation.Restrict(&changed, wanted.isRestricted)
	if !taintsDiffer(node, &changed) {
		return nil
	}
	return c.client.Patch(ctx, changed.DeepCopy(), kube.LockedPatch(node))
}

// releaseAtShutdown leaves no taint behind for an older version, or for none. The next leader sets them again.
func (c *Controller) releaseAtShutdown(ctx context.Context) error {
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	if err := c.release(ctx); err != nil {
		log.FromContext(ctx).Error(err, "failed removing the steering taints at shutdown")
	}
	return nil
}

// release removes all the taints of this controller.
func (c *Controller) release(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		nodes, err := kube.ListNodes(ctx, c.live, client.HasLabels{karpv1.NodePoolLabelKey})
		errs := make([]error, len(nodes))
		workqueue.ParallelizeUntil(ctx, patchesAtOnce, len(nodes), func(i int) {
			errs[i] = client.IgnoreNotFound(c.mark(ctx, nodes[i], marks{}))
		})
		return errors.Join(append(errs, err)...)
	})
}
