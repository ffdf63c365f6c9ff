package provisioning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Repack replaces core's new NodeClaims with the cheapest that hold the same pods, and reserves them if placement matters.
// The pods that the headroom leaves no node for get an error. nodes is those that count against the NodePools' limits.
// competing is running pods that may be evicted while the new nodes start.
func (p Planner) Repack(
	ctx context.Context, scheduled corescheduling.Results, nodes state.StateNodes, competing ...*corev1.Pod,
) (corescheduling.Results, error) {
	d, err := p.pack(ctx, draft{scheduled: scheduled, counted: nodes})
	if err != nil {
		return corescheduling.Results{}, err
	}
	return p.reserve(ctx, d, competing)
}

// draft is a batch that has been packed, and has no reservations yet.
type draft struct {
	demand

	// scheduled is core's result, which packing does not change.
	scheduled corescheduling.Results
	// counted is the nodes that count against the NodePools' limits.
	counted state.StateNodes

	// isForArrivals is set in provisioning. Replacements are planned for their own pods alone.
	isForArrivals bool

	packed corescheduling.Results
	pools  map[string]*pool
}

func (d draft) shortage() packing.Shortage {
	return lo.CountValuesBy(lo.Keys(d.packed.PodErrors), d.rankOf)
}

// hasOutrankedPod reports whether a pod has no node, and pods of a lower rank are planned for a node that could hold it.
func (d draft) hasOutrankedPod() bool {
	left := lo.UniqBy(lo.Keys(d.packed.PodErrors), func(pod *corev1.Pod) string { return fmt.Sprint(reservation.ShapeOf(pod), d.rankOf(pod)) })
	return len(left) > 0 && slices.ContainsFunc(d.packed.ExistingNodes, func(node *corescheduling.ExistingNode) bool {
		if len(node.Pods) == 0 {
			return false
		}
		lowest, _ := d.ranksOf(node.Pods)
		return slices.ContainsFunc(left, func(pod *corev1.Pod) bool {
			return d.rankOf(pod) > lowest && resources.Fits(resources.RequestsForPods(pod), node.Available())
		})
	})
}

// pack fills in the draft's packed results and its NodePools. It gives each pod to the solver once at most.
func (p Planner) pack(ctx context.Context, d draft) (_ draft, err error) {
	d.pools, err = p.poolsOf(ctx, d.scheduled.NewNodeClaims)
	if err != nil {
		return draft{}, err
	}
	out := &outcome{Results: d.scheduled, pools: d.pools, isForArrivals: d.isForArrivals, headroom: p.headroomOf(ctx, d.pools, d.counted)}
	out.NewNodeClaims = nil
	out.PodErrors = lo.Assign(d.scheduled.PodErrors)
	pods := core.PodsOf(d.scheduled.NewNodeClaims)
	constraints := constraintsOf(pods)
	splitter := newSplitter(p.stack.Client, d.demand, constraints, pods)
	for _, claims := range d.parts() {
		if !d.pools[claims[0].NodePoolName].mayRepack(claims[0]) {
			out.keep(claims...)
			continue
		}
		b := newBatch(p.stack.Client, constraints, splitter)
		for _, claim := range claims {
			if err := b.add(ctx, claim, d.pools[claim.NodePoolName]); err != nil {
				return draft{}, err
			}
		}
		if !out.solve(b) {
			out.keep(claims...)
		}
	}
	d.packed = out.Results
	return d, nil
}

// parts divides core's NodeClaims into those that are packed together, in the order in which they get the headroom.
// The solver knows nothing of minValues. Such NodePools are solved apart, so that only they fall back on core's NodeClaims.
func (d draft) parts() (parts [][]*corescheduling.NodeClaim) {
	var withMinValues, others []*corescheduling.NodeClaim
	for _, claim := range d.scheduled.NewNodeClaims {
		switch pool := d.pools[claim.NodePoolName]; {
		case !pool.mayRepack(claim):
			parts = append(parts, []*corescheduling.NodeClaim{claim})
		case pool.template.Requirements.HasMinValues():
			withMinValues = append(withMinValues, claim)
		default:
			others = append(others, claim)
		}
	}
	parts = slices.DeleteFunc(append(parts, withMinValues, others), func(claims []*corescheduling.NodeClaim) bool { return len(claims) == 0 })
	slices.SortStableFunc(parts, func(a, b []*corescheduling.NodeClaim) int {
		return cmp.Compare(d.highestRankOf(core.PodsOf(b)), d.highestRankOf(core.PodsOf(a)))
	})
	return parts
}

// outcome collects the NodeClaims to create, and the pods that are left without one.
type outcome struct {
	corescheduling.Results
	pools         map[string]*pool
	headroom      packing.Headroom
	isForArrivals bool
}

// solve adds the cheapest NodeClaims for the batch. It reports false, and adds none, if they do not meet minValues.
func (o *outcome) solve(b *batch) bool {
	headroom := slices.Clone(o.headroom)
	problem := newProblem(b, headroom)
	problem, solution := o.cheapest(problem)
	for _, node := range solution.Nodes {
		headroom.Take(problem.columns[node.InstanceType].instanceType.usage)
	}
	claims, podErrors := problem.nodeClaims(solution, headroom)
	if o.isForArrivals {
		claims = append(claims, problem.sizeForArrivals(solution, claims, o.ExistingNodes, headroom)...)
	}
	explanation := explain(b, solution)
	isEnlarged := slices.ContainsFunc(claims, func(claim *corescheduling.NodeClaim) bool {
		return claim.Annotations[v1alpha2.AnnotationExpectedPods] != ""
	})
	for _, claim := range claims {
		if _, _, err := claim.InstanceTypeOptions.SatisfiesMinValues(claim.Requirements); err != nil {
			return false
		}
		if explanation != "" && !isEnlarged {
			core.Annotate(claim, v1alpha2.AnnotationPacking, explanation)
		}
	}
	o.headroom = headroom
	o.NewNodeClaims = append(o.NewNodeClaims, claims...)
	maps.Copy(o.PodErrors, podErrors)
	return true
}

// cheapest keeps the pods that cannot be moved off expensive nodes, unless that leaves a pod without a node. It returns the problem that it has solved.
func (o *outcome) cheapest(anyNode problem) (problem, packing.Solution) {
	if !o.isForArrivals {
		return anyNode, packing.Solve(anyNode.Problem)
	}
	if suited, differs := anyNode.withoutUnsuited(); differs {
		if solution := packing.Solve(suited.Problem); len(solution.Unplaced) == 0 {
			return suited, solution
		}
	}
	return anyNode, packing.Solve(anyNode.Problem)
}

// keep adds core's NodeClaims with all their pods. One of a NodePool that packs for price keeps only the instance types within the headroom.
func (o *outcome) keep(claims ...*corescheduling.NodeClaim) {
	for _, claim := range claims {
		pool := o.pools[claim.NodePoolName]
		options := pool.optionsOf(claim)
		kept := new(*claim)
		allowed := options
		if pool.packsForPrice {
			allowed = slices.DeleteFunc(slices.Clone(options), func(it *instanceType) bool {
				_, lacking := o.headroom.Lacks(it.usage)
				return lacking
			})
			kept.InstanceTypeOptions = coreInstanceTypes(allowed)
		}
		if len(kept.InstanceTypeOptions) == 0 {
			for _, pod := range claim.Pods {
				o.PodErrors[pod] = noHeadroom(o.headroom, options)
			}
			continue
		}
		if len(allowed) > 0 {
			o.headroom.Take(lo.Map(allowed, func(it *instanceType, _ int) packing.Usage { return it.usage })...)
		}
		o.NewNodeClaims = append(o.NewNodeClaims, kept)
	}
}

// noHeadroom says why a pod that fits on these types, cheapest first, gets no node.
func noHeadroom(headroom packing.Headroom, options []*instanceType) error {
	for _, it := range options {
		if exceeded, lacking := headroom.Lacks(it.usage); lacking {
			return fmt.Errorf("a node for the pod would exceed %s", exceeded.Name)
		}
	}
	return errors.New("the instance types for the pod became unavailable while it was scheduled")
}

// explain returns "" if the solution is no different from core's.
func explain(b *batch, solution packing.Solution) string {
	var corePrice pricing.Rate
	for _, claim := range b.claims {
		corePrice += claim.instanceType.price
	}
	if len(solution.Unplaced) > 0 || solution.Price == corePrice {
		return ""
	}
	pods := 0
	for _, s := range b.shapes {
		pods += len(slices.Concat(s.units...))
	}
	currency := b.groups[0].currency
	return fmt.Sprintf("its batch of %d pods gets %s at %s, where stock Karpenter would launch %s at %s",
		pods, advice.Counted(len(solution.Nodes), "node"), solution.Price.Format(currency), advice.Counted(len(b.claims), "node"), corePrice.Format(currency))
}
