// Package provisioning plans the nodes for a batch of pods.
//
// Core's scheduler decides which NodePool each pod gets, and what it may share a node with. It fills the largest
// instance type, so its NodeClaims are then packed again, for the lowest price and within every bound.
package provisioning

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
)

// solveTimeout is the same as core's. The pods that have been scheduled by then get their nodes.
const solveTimeout = time.Minute

// CanPatch says whether pods can be given the toleration of a reservation.
type CanPatch func(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) bool

// Planner is used by the provisioner, by disruption, and by the commands.
type Planner struct {
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	canPatch      CanPatch
}

func NewPlanner(stack *core.Stack, instanceTypes *instancetype.Provider, canPatch CanPatch) Planner {
	return Planner{stack, instanceTypes, canPatch}
}

// Plan schedules a batch, packs its new nodes for price, and reserves them if placement matters.
//
// Core's scheduler runs once. It runs a second time only if a NodePool's limits may have cost some pods their node,
// because core counts each new node at its largest instance type.
func (p Planner) Plan(ctx context.Context, batch core.Batch) (corescheduling.Results, error) {
	if len(batch.Pods) == 0 {
		return corescheduling.Results{PodErrors: map[*corev1.Pod]error{}}, nil
	}
	limited, err := p.limitedPools(ctx)
	if err != nil {
		return corescheduling.Results{}, err
	}
	again := batch
	if len(limited) > 0 {
		again.Nodes = make(state.StateNodes, len(batch.Nodes))
		for i, node := range batch.Nodes {
			again.Nodes[i] = node.DeepCopy()
		}
	}

	best, err := p.scheduleAndPack(ctx, batch)
	if err != nil {
		return corescheduling.Results{}, err
	}
	isLimited := func(claim *corescheduling.NodeClaim) bool { return limited.Has(claim.NodePoolName) }
	if len(best.packed.PodErrors) > 0 && slices.ContainsFunc(best.packed.NewNodeClaims, isLimited) {
		view := core.ViewOf(ctx)
		view.IgnorePoolLimits = true
		tighter, err := p.scheduleAndPack(core.WithView(ctx, view), again)
		if err != nil {
			return corescheduling.Results{}, err
		}
		if len(tighter.packed.PodErrors) <= len(best.packed.PodErrors) {
			best = tighter
		}
	}

	results := p.reserve(ctx, best, nil)
	results.PodErrors = byOriginalPod(results.PodErrors, batch.Pods)
	return results, nil
}

// limitedPools names the NodePools that have limits and pack for price.
func (p Planner) limitedPools(ctx context.Context) (sets.Set[string], error) {
	pools, err := nodepool.List(ctx, p.stack.Client)
	names := sets.New[string]()
	for _, pool := range pools {
		if len(pool.Spec.Limits) > 0 && nodepool.SettingsOf(pool).PackForPrice {
			names.Insert(pool.Name)
		}
	}
	return names, err
}

func (p Planner) scheduleAndPack(ctx context.Context, batch core.Batch) (_ draft, err error) {
	reserved := liftReservations(batch.Nodes)
	batch.Pods, err = p.keepOffSpotOnlyPools(ctx, batch.Pods)
	if err != nil {
		return draft{}, err
	}
	scheduler, err := p.stack.NewScheduler(ctx, batch)
	if err != nil {
		return draft{}, err
	}
	others, err := p.placeAsPlanned(ctx, scheduler, batch.Pods, reserved)
	if err != nil {
		return draft{}, err
	}
	solveCtx, cancel := context.WithTimeout(ctx, solveTimeout)
	defer cancel()
	scheduled, err := core.Solve(solveCtx, scheduler, others)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return draft{}, err
	}
	return p.pack(ctx, scheduled, batch.Nodes)
}

// byOriginalPod replaces the copies that core's NodeClaims hold.
func byOriginalPod(podErrors map[*corev1.Pod]error, pods []*corev1.Pod) map[*corev1.Pod]error {
	originals := lo.KeyBy(pods, (*corev1.Pod).GetUID)
	return lo.MapKeys(podErrors, func(_ error, pod *corev1.Pod) *corev1.Pod { return originals[pod.UID] })
}
