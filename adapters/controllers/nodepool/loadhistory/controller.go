// Package loadhistory records the pods that arrive in each NodePool, and what its pods request.
package loadhistory

import (
	"context"
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// delay lets the changes of many pods share one check.
const delay = 5 * time.Second

// Controller checks all NodePools together, after a pod has been bound or has ended.
type Controller struct {
	clock     clock.PassiveClock
	client    client.Reader
	snapshots snapshot.Source
	loads     *state.Loads
	hold      billing.Hold
	// seen holds the bound pods of the last check. It is nil before the first.
	seen map[types.UID]bool
}

func NewController(clk clock.PassiveClock, kubeClient client.Client, snapshots snapshot.Source, loads *state.Loads, hold billing.Hold) *Controller {
	return &Controller{clock: clk, client: kubeClient, snapshots: snapshots, loads: loads, hold: hold}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodepool.loadhistory").WatchesRawSource(singleton.Source()).
		Watches(&corev1.Pod{}, kube.EnqueueSingletonAfter(delay), builder.WithPredicates(kube.PodCameOrWent())).
		Complete(singleton.AsReconciler(c))
}

// Reconcile also forgets the NodePools that are gone.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	pools, poolsErr := kube.ListNodePools(ctx, c.client)
	nodes, nodesErr := kube.ListNodes(ctx, c.client)
	current, err := c.snapshots(ctx)
	if err := errors.Join(poolsErr, nodesErr, err); err != nil {
		return reconciler.Result{}, err
	}
	stored := c.loads.Get()
	seen := map[types.UID]bool{}
	requests := map[string]offer.Size{}
	arrivals := map[string][]load.Arrival{}
	for _, node := range nodes {
		pool := node.Labels[karpv1.NodePoolLabelKey]
		for _, pod := range current.Node(node.Name).Pods {
			// A released pod's successor is counted in its place.
			if pool == "" || pod.IsReleased() {
				continue
			}
			source := current.Source(pod)
			own := poolload.RequestsOf(source)
			seen[source.UID] = true
			requests[pool] = requests[pool].Plus(own)
			if c.isNew(source, stored[pool]) && !pod.ReplacesMovedPod() {
				arrivals[pool] = append(arrivals[pool], load.Arrival{Pod: load.Pod{Requests: own, IsUnmovable: pod.IsUnmovable()}, Created: pod.Created})
			}
		}
	}
	updated := map[string]load.History{}
	for _, pool := range pools {
		if nodepool.FollowsLoad(pool, c.hold) {
			history := stored[pool.Name].WithArrivals(arrivals[pool.Name], c.hold.Period(), c.clock.Now())
			updated[pool.Name] = history.WithRequests(requests[pool.Name], c.hold.Period(), c.clock.Now())
		}
	}
	c.loads.Set(updated)
	c.seen = seen
	return reconciler.Result{}, nil
}

// isNew goes by the stored history in a leader's first check.
func (c *Controller) isNew(pod *corev1.Pod, stored load.History) bool {
	if c.seen == nil {
		return !stored.Covers(pod.CreationTimestamp.Time, c.hold.Period())
	}
	return !c.seen[pod.UID]
}
