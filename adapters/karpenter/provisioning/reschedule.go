package provisioning

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
)

// PlanApart plans new nodes in one NodePool for running pods, and uses no room on other nodes. kube-scheduler could give such
// room to any of the evicted pods, and leave the pod that was planned for it without a node.
// staying is the nodes that count against the NodePool's limits.
func (p Planner) PlanApart(ctx context.Context, pool string, running []*corev1.Pod, staying state.StateNodes) (corescheduling.Results, error) {
	view := core.ViewOf(ctx)
	view.OnlyPool = pool
	view.IgnorePoolLimits = true
	ctx = core.WithView(ctx, view)
	results, err := p.Reschedule(ctx, running, nil)
	if err != nil {
		return corescheduling.Results{}, err
	}
	return p.Repack(log.IntoContext(ctx, logr.Discard()), results, staying)
}

// Reschedule runs core's scheduler for pods that would be evicted, with these existing nodes. It changes the nodes, and packs nothing.
func (p Planner) Reschedule(ctx context.Context, running []*corev1.Pod, nodes state.StateNodes) (corescheduling.Results, error) {
	ctx = log.IntoContext(ctx, logr.Discard())
	pods := make([]*corev1.Pod, len(running))
	moving := sets.New[types.UID]()
	for i, pod := range running {
		pods[i] = pod.DeepCopy()
		moving.Insert(pod.UID)
	}
	pods, err := p.keepOffSpotOnlyPools(ctx, pods)
	if err != nil {
		return corescheduling.Results{}, err
	}
	scheduler, err := p.stack.NewScheduler(ctx, core.Batch{Pods: pods, Nodes: nodes, Moving: moving})
	if err != nil {
		return corescheduling.Results{}, err
	}
	return core.Solve(ctx, scheduler, pods)
}

// AnyPatch stands for a controller that has the right to patch pods.
func AnyPatch(context.Context, *karpv1.NodePool, []*corev1.Pod) bool { return true }

// CheckingPatchesOnce returns a Planner for a search, which would otherwise send a dry run for each packing that it tries.
func (p Planner) CheckingPatchesOnce() Planner {
	var once sync.Once
	var answer bool
	return NewPlanner(p.stack, p.instanceTypes, func(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) bool {
		once.Do(func() { answer = p.canPatch(ctx, pool, pods) })
		return answer
	})
}
