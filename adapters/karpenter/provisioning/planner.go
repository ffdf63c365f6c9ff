// Package provisioning plans the nodes for a batch of pods.
//
// Core's scheduler decides which NodePool each pod gets, and what it may share a node with. It fills the largest
// instance type, so its NodeClaims are then packed again, for the lowest price and within every bound.
package provisioning

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Refusals returns the namespaces in which these pods cannot be given the toleration of a reservation.
type Refusals func(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) sets.Set[string]

// NoRefusals stands for a controller that has the right to patch pods.
func NoRefusals(context.Context, *karpv1.NodePool, []*corev1.Pod) sets.Set[string] { return nil }

// Planner is used by the provisioner, by disruption, and by the commands.
type Planner struct {
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	loads         *poolload.Reader
	refusals      Refusals
}

func NewPlanner(stack *core.Stack, instanceTypes *instancetype.Provider, loads *poolload.Reader, refusals Refusals) Planner {
	return Planner{stack, instanceTypes, loads, refusals}
}

// Plan schedules a batch, packs its new nodes for price, and reserves them if placement matters.
// Core's scheduler runs once, unless a limit is near or a pod is left without a node.
func (p Planner) Plan(ctx context.Context, batch core.Batch) (corescheduling.Results, error) {
	if len(batch.Pods) == 0 {
		return corescheduling.Results{PodErrors: map[*corev1.Pod]error{}}, nil
	}
	limited, err := p.limitedPools(ctx)
	if err != nil {
		return corescheduling.Results{}, err
	}
	r := round{Planner: p, batch: batch, demand: demand{displaced: batch.Displaced}, limited: limited, restrictions: restrictionsOf(batch.Nodes)}
	best, err := r.plan(ctx)
	if err != nil {
		return corescheduling.Results{}, err
	}
	results, err := p.reserve(ctx, best, nil)
	if err == nil && lo.SomeBy(lo.Keys(results.PodErrors), r.isDisplaced) {
		results, err = r.planRepairs(ctx, results)
	}
	results.PodErrors = byOriginalPod(results.PodErrors, batch.Pods)
	return results, err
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

// round is the attempts at one batch.
type round struct {
	Planner
	demand

	batch        core.Batch
	limited      sets.Set[string]
	restrictions restrictions
	// isRepair is set while the displaced pods are planned alone. What is kept for them is not for expected pods.
	isRepair bool
	// ranksFirst gives the room on existing nodes to the higher ranks. Core gives it to the largest pods.
	ranksFirst bool
}

func (r round) plan(ctx context.Context) (draft, error) {
	best, err := r.planWithinLimits(ctx)
	if err != nil || !best.hasOutrankedPod() {
		return best, err
	}
	r.ranksFirst = true
	ranked, err := r.planWithinLimits(ctx)
	if err != nil || ranked.shortage().Compare(best.shortage()) < 0 {
		return ranked, err
	}
	return best, nil
}

// planWithinLimits also tries with the NodePools' limits hidden from core. Core counts each new node at its largest instance type,
// and so leaves pods out, drops their preferences or takes the next NodePool long before a limit binds.
// If some bound does bind, the last attempt gives up a preferred spread for more pods.
func (r round) planWithinLimits(ctx context.Context) (draft, error) {
	first, err := r.attempt(ctx)
	if err != nil {
		return draft{}, err
	}
	best := first
	if r.mayHaveMetALimit(first) {
		view := core.ViewOf(ctx)
		view.IgnorePoolLimits = true
		ctx = core.WithView(ctx, view)
		exact, err := r.attempt(ctx)
		if err != nil {
			return draft{}, err
		}
		if exact.shortage().Compare(first.shortage()) <= 0 {
			best = exact
		}
	}
	if len(best.packed.PodErrors) == 0 {
		return best, nil
	}
	unspread, isChanged := withoutUnmetSpread(r.batch.Pods, first.packed)
	if !isChanged {
		return best, nil
	}
	r.batch.Pods = unspread
	crowded, err := r.attempt(ctx)
	if err != nil || crowded.shortage().Compare(best.shortage()) < 0 {
		return crowded, err
	}
	return best, nil
}

// withoutUnmetSpread drops the preferred spread of each workload for which the plan does not meet it.
func withoutUnmetSpread(pods []*corev1.Pod, plan corescheduling.Results) (_ []*corev1.Pod, isChanged bool) {
	// Core removes the preferences that it gives up from its copy of a pod.
	placed := lo.KeyBy(slices.Concat(core.PodsOf(plan.NewNodeClaims), core.PodsOn(plan.ExistingNodes)), (*corev1.Pod).GetUID)
	unmet := sets.New[reservation.Shape]()
	for _, pod := range pods {
		if topology.PrefersSpread(pod) && (placed[pod.UID] == nil || !topology.PrefersSpread(placed[pod.UID])) {
			unmet.Insert(reservation.ShapeOf(pod))
		}
	}
	if len(unmet) == 0 {
		return pods, false
	}
	changed := slices.Clone(pods)
	for i, pod := range pods {
		if unmet.Has(reservation.ShapeOf(pod)) {
			changed[i] = topology.WithoutPreferredSpread(pod)
		}
	}
	return changed, true
}

func (r round) mayHaveMetALimit(d draft) bool {
	hasPreferences := func(pod *corev1.Pod) bool {
		return pod.Spec.Affinity != nil || len(pod.Spec.TopologySpreadConstraints) > 0
	}
	isLimited := func(claim *corescheduling.NodeClaim) bool { return r.limited.Has(claim.NodePoolName) }
	return slices.ContainsFunc(d.scheduled.NewNodeClaims, isLimited) &&
		(len(d.packed.PodErrors) > 0 || len(d.pools) > 1 || slices.ContainsFunc(r.batch.Pods, hasPreferences))
}

func (r round) attempt(ctx context.Context) (draft, error) {
	batch := r.batch
	// Scheduling changes the nodes, and these batches may get another attempt.
	lowest, highest := r.ranksOf(batch.Pods)
	if len(r.limited) > 0 || lowest < highest || r.isDisplaced(batch.Pods[0]) || slices.ContainsFunc(batch.Pods, topology.PrefersSpread) {
		batch.Nodes = copyOf(batch.Nodes)
	}
	liftReservations(batch.Nodes)
	scheduled, err := r.scheduleRestricted(ctx, batch)
	if err != nil {
		return draft{}, err
	}
	return r.pack(ctx, draft{demand: r.demand, scheduled: scheduled, counted: slices.Concat(batch.Nodes, batch.Vacated), isForArrivals: !r.isRepair})
}

// planRepairs plans for the displaced pods alone, with what is kept for them: the share of the limits that their old nodes had,
// and the spend limits' allowance. If that launches a node, the new nodes of all other pods are left to the next round.
func (r round) planRepairs(ctx context.Context, ordinary corescheduling.Results) (corescheduling.Results, error) {
	homeless := slices.AppendSeq(core.PodsOf(ordinary.NewNodeClaims), maps.Keys(ordinary.PodErrors))
	needsNode := lo.KeyBy(homeless, (*corev1.Pod).GetUID)
	r.batch.Pods = lo.Filter(r.batch.Pods, func(pod *corev1.Pod, _ int) bool { return r.isDisplaced(pod) && needsNode[pod.UID] != nil })
	r.batch.Vacated = nil
	r.isRepair = true
	view := core.ViewOf(ctx)
	view.Repairs = spend.RepairsAnyPool
	ctx = core.WithView(ctx, view)
	d, err := r.planWithinLimits(ctx)
	if err != nil || len(d.packed.NewNodeClaims) == 0 {
		return ordinary, err
	}
	repairs, err := r.reserve(ctx, d, nil)
	for _, claim := range repairs.NewNodeClaims {
		core.Annotate(claim, v1alpha2.AnnotationRepair, "true")
		for _, pod := range claim.Pods {
			delete(ordinary.PodErrors, needsNode[pod.UID])
		}
	}
	ordinary.NewNodeClaims = repairs.NewNodeClaims
	return ordinary, err
}

// byOriginalPod replaces the copies that core's NodeClaims hold.
func byOriginalPod(podErrors map[*corev1.Pod]error, pods []*corev1.Pod) map[*corev1.Pod]error {
	originals := lo.KeyBy(pods, (*corev1.Pod).GetUID)
	return lo.MapKeys(podErrors, func(_ error, pod *corev1.Pod) *corev1.Pod { return originals[pod.UID] })
}
