package provisioning

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
)

// solveTimeout is the same as core's. The pods that have been scheduled by then get their nodes.
const solveTimeout = time.Minute

// placeFirst puts some pods on existing nodes before core's scheduler runs, and returns the others.
type placeFirst func(context.Context, []*corescheduling.ExistingNode, []*corev1.Pod) ([]*corev1.Pod, error)

func placeNone(_ context.Context, _ []*corescheduling.ExistingNode, pods []*corev1.Pod) ([]*corev1.Pod, error) {
	return pods, nil
}

// schedule runs core's scheduler. It changes the batch's nodes.
func (p Planner) schedule(ctx context.Context, batch core.Batch, place placeFirst) (_ corescheduling.Results, err error) {
	batch.Pods, err = p.keepOffSpotOnlyPools(ctx, batch.Pods)
	if err != nil {
		return corescheduling.Results{}, err
	}
	sharers, err := findSharers(ctx, p.stack.Client, batch.Pods)
	if err != nil {
		return corescheduling.Results{}, err
	}
	// Pods that no one node holds together are scheduled again, each with its own requests.
	for len(sharers) > 0 {
		trial := batch
		trial.Nodes = copyOf(batch.Nodes)
		scheduled, err := p.scheduleWith(ctx, sharers, trial, place)
		if err != nil || !sharers.dropUnscheduled(scheduled) {
			return scheduled, err
		}
	}
	return p.scheduleWith(ctx, nil, batch, place)
}

func copyOf(nodes state.StateNodes) state.StateNodes {
	return lo.Map(nodes, func(node *state.StateNode, _ int) *state.StateNode { return node.DeepCopy() })
}

func (p Planner) scheduleWith(ctx context.Context, sharers sharers, batch core.Batch, place placeFirst) (corescheduling.Results, error) {
	batch.Pods = sharers.withAffinity(batch.Pods)
	scheduler, err := p.stack.NewScheduler(ctx, batch)
	if err != nil {
		return corescheduling.Results{}, err
	}
	existing, err := core.ExistingNodes(ctx, scheduler)
	if err != nil {
		return corescheduling.Results{}, err
	}
	others, err := place(ctx, existing, batch.Pods)
	if err != nil {
		return corescheduling.Results{}, err
	}
	sharers.gatherRequests(others)
	solveCtx, cancel := context.WithTimeout(ctx, solveTimeout)
	defer cancel()
	scheduled, err := core.Solve(solveCtx, scheduler, others)
	sharers.restore(scheduled)
	if errors.Is(err, context.DeadlineExceeded) {
		err = ctx.Err()
	}
	return scheduled, err
}

// SpareRoom is some of the pods of a move, and the nodes on which they need no new one. The zero value has none.
type SpareRoom struct {
	Nodes state.StateNodes
	Pods  []*corev1.Pod
}

// place leaves the nodes closed to all other pods.
func (s SpareRoom) place(stack *core.Stack) placeFirst {
	planned := lo.KeyBy(s.Pods, (*corev1.Pod).GetUID)
	return func(ctx context.Context, nodes []*corescheduling.ExistingNode, pods []*corev1.Pod) ([]*corev1.Pod, error) {
		others := lo.Reject(pods, func(pod *corev1.Pod, _ int) bool {
			return planned[pod.UID] != nil && lo.SomeBy(nodes, func(node *corescheduling.ExistingNode) bool { return stack.AddToNode(ctx, node, pod) })
		})
		for _, node := range nodes {
			core.CloseNode(ctx, node)
		}
		return others, nil
	}
}

// PlanMove plans new nodes of one NodePool for the running pods that get no spare room.
// counted is the nodes that count against the NodePool's limits.
func (p Planner) PlanMove(ctx context.Context, pool string, running []*corev1.Pod, spare SpareRoom, counted state.StateNodes) (corescheduling.Results, error) {
	view := core.ViewOf(ctx)
	view.OnlyPool = pool
	view.IgnorePoolLimits = true
	ctx = log.IntoContext(core.WithView(ctx, view), logr.Discard())
	results, err := p.schedule(ctx, movingBatch(running, copyOf(spare.Nodes)), spare.place(p.stack))
	if err != nil {
		return corescheduling.Results{}, err
	}
	// kube-scheduler would give the pods of the spare room the new nodes, which are emptier, unless those are reserved.
	return p.Repack(ctx, results, counted, core.PodsOn(results.ExistingNodes)...)
}

// Reschedule runs core's scheduler for pods that would be evicted, with these existing nodes. It changes the nodes, and packs nothing.
func (p Planner) Reschedule(ctx context.Context, running []*corev1.Pod, nodes state.StateNodes) (corescheduling.Results, error) {
	return p.schedule(log.IntoContext(ctx, logr.Discard()), movingBatch(running, nodes), placeNone)
}

func movingBatch(running []*corev1.Pod, nodes state.StateNodes) core.Batch {
	batch := core.Batch{Nodes: nodes, Moving: sets.New[types.UID]()}
	for _, pod := range running {
		batch.Pods = append(batch.Pods, pod.DeepCopy())
		batch.Moving.Insert(pod.UID)
	}
	return batch
}
