package rebalancing

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// pricer plans the moves of one search.
type pricer struct {
	stack    *core.Stack
	planner  provisioning.Planner
	totals   map[string]coredisruption.NodePoolTotals
	pool     *karpv1.NodePool
	active   state.StateNodes
	snapshot *snapshot.Snapshot
	check    poolCheck
	budget   int
	// candidates and pods are keyed by the node's name.
	candidates map[string]*coredisruption.Candidate
	pods       map[string][]*corev1.Pod
}

// newPricer leaves out each node that has room for a CapacityBuffer, or would lose data. The latter holds even without protection.
func (f *Finder) newPricer(ctx context.Context, candidates []Candidate, budget int) (_ *pricer, nodes []rebalance.Node, err error) {
	p := &pricer{
		stack: f.stack, planner: f.planner, totals: f.totals, budget: budget,
		pool: candidates[0].NodePool, active: f.stack.Cluster.DeepCopyNodes().Active(),
		candidates: map[string]*coredisruption.Candidate{}, pods: map[string][]*corev1.Pod{},
	}
	p.check, err = f.check.in(ctx, p.pool)
	if err != nil {
		return nil, nil, err
	}
	// Another move would take the room of the later steps, or buy it again.
	if len(p.check.laterSteps) > 0 {
		return p, nil, nil
	}
	p.snapshot, err = f.snapshots(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range candidates {
		node, pods, err := p.check.describe(ctx, c)
		if err != nil {
			return nil, nil, err
		}
		if len(pods) == 0 || p.snapshot.Node(c.Name()).LosesDataInAMove() || f.stack.Cluster.HasBufferPods(c.ProviderID()) {
			continue
		}
		p.candidates[node.Name] = c.Candidate
		p.pods[node.Name] = pods
		nodes = append(nodes, node)
	}
	return p, nodes, nil
}

func (p *pricer) podsOf(nodes []rebalance.Node) []*corev1.Pod {
	return lo.FlatMap(nodes, func(node rebalance.Node, _ int) []*corev1.Pod { return p.pods[node.Name] })
}

// without returns the active nodes but these.
func (p *pricer) without(nodes []rebalance.Node) state.StateNodes {
	leaving := sets.New(namesOf(nodes)...)
	return slices.DeleteFunc(slices.Clone(p.active), func(node *state.StateNode) bool { return leaving.Has(node.Name()) })
}

func namesOf(nodes []rebalance.Node) []string {
	return lo.Map(nodes, func(node rebalance.Node, _ int) string { return node.Name })
}

// spareFor returns the nodes' pods that are sure to find room on the other nodes, and those of them that stay and are open.
func (p *pricer) spareFor(nodes []rebalance.Node) provisioning.SpareRoom {
	pods := p.podsOf(nodes)
	requests := lo.UniqMap(pods, func(pod *corev1.Pod, _ int) offer.Size { return poolload.RequestsOf(pod) })
	open := slices.DeleteFunc(p.without(nodes), func(node *state.StateNode) bool {
		isOpen := node.Initialized() && !reservation.IsReserved(node.Labels()) && p.snapshot.Node(node.Name()).Departure == protection.Stays
		return !isOpen || !slices.ContainsFunc(requests, instancetype.Size(node.Available()).Holds)
	})
	return provisioning.SpareRoom{Nodes: open, Pods: sureOfRoom(pods, lo.Map(open, func(node *state.StateNode, _ int) room { return roomOn(node) }))}
}

// plan returns no NodeClaim if the NodePool is not Ready, or the search is out of time.
func (p *pricer) plan(ctx context.Context, pods []*corev1.Pod, spare provisioning.SpareRoom, counted state.StateNodes) (corescheduling.Results, error) {
	results, err := p.planner.PlanMove(ctx, p.pool.Name, pods, spare, counted)
	if errors.Is(err, core.ErrNoNodePools) || ctx.Err() != nil {
		return corescheduling.Results{}, nil //nolint:nilerr // Neither is a fault.
	}
	return results, err
}

// shares divides the price of one packing of all the pods among the nodes that they come from. It leaves out each node
// that has a pod with no place. It ignores quota, because no move has to replace all the nodes at once.
func (p *pricer) shares(ctx context.Context, nodes []rebalance.Node) (map[string]pricing.Rate, error) {
	results, err := p.plan(core.WithView(ctx, core.View{AccountBounds: core.NoBounds}), p.podsOf(nodes), provisioning.SpareRoom{}, p.without(nodes))
	shares := map[string]pricing.Rate{}
	placed := map[string]int{}
	for _, claim := range results.NewNodeClaims {
		for i, share := range rebalance.PodShares(priceOf(claim), requestedParts(claim)) {
			shares[claim.Pods[i].Spec.NodeName] += share
			placed[claim.Pods[i].Spec.NodeName]++
		}
	}
	maps.DeleteFunc(shares, func(name string, _ pricing.Rate) bool { return placed[name] < len(p.pods[name]) })
	return shares, err
}

func requestedParts(claim *corescheduling.NodeClaim) [][]float64 {
	parts := make([][]float64, len(claim.Pods))
	for i, pod := range claim.Pods {
		requests := resources.RequestsForPods(pod)
		for name, allocatable := range claim.InstanceTypeOptions[0].Allocatable() {
			if requested := requests[name]; !allocatable.IsZero() {
				parts[i] = append(parts[i], requested.AsApproximateFloat64()/allocatable.AsApproximateFloat64())
			}
		}
	}
	return parts
}

// proposal is a move, and the command for its first step. The zero value means that there is none.
type proposal struct {
	move    rebalance.Move
	command coredisruption.Command
}

func (p proposal) exists() bool { return len(p.command.Candidates) > 0 }

// price proposes nothing if the nodes cannot be replaced now. It leaves a move that needs no new node to core's consolidation.
func (p *pricer) price(ctx context.Context, nodes []rebalance.Node) (proposal, error) {
	first, later := rebalance.Steps(nodes, p.budget)
	if len(first) == 0 || len(later) > 0 && !p.allowsSteps(later) {
		return proposal{}, nil
	}
	// Nodes that may each leave can together hold a workload's last pods.
	if p.snapshot.Check(protection.Price, namesOf(nodes)...).Blocker.Blocks() {
		return proposal{}, nil
	}
	results, err := p.planSteps(ctx, first, later)
	if err != nil || len(results.NewNodeClaims) == 0 {
		return proposal{}, err
	}
	move := p.check.moveOf(nodes, results)
	if move.Saving() <= 0 || !boundFallbacks(results.NewNodeClaims, move) {
		return proposal{}, nil
	}
	command := p.commandFor(nodes, results)
	if approved, _ := coredisruption.EvaluateBalancedMove(ctx, command, p.totals); !approved {
		return proposal{}, nil
	}
	if len(later) > 0 {
		command = p.commandFor(first, p.firstStep(results, later))
	}
	return proposal{move, command}, nil
}

func (p *pricer) allowsSteps(later []rebalance.Node) bool {
	var lastPlanned time.Time
	for _, node := range later {
		planned, _ := kube.Timestamp(p.candidates[node.Name].NodeClaim, v1alpha2.AnnotationStepPlannedAt) // A damaged value counts as none.
		lastPlanned = lo.Latest(lastPlanned, planned)
	}
	load := p.check.load
	return p.check.followsLoad && rebalance.AllowsSteps(load.Recent, load.Period.Count(p.check.clock.Since(lastPlanned)))
}

// planSteps returns no NodeClaim unless every pod gets a place, and the new nodes may be created.
//
// Core's consolidation makes the later steps of a move, and knows nothing of the plan.
// So all the pods of such a move must fit on one new node. They then do in any order.
func (p *pricer) planSteps(ctx context.Context, first, later []rebalance.Node) (corescheduling.Results, error) {
	var spare provisioning.SpareRoom
	if len(later) == 0 {
		spare = p.spareFor(first)
	}
	pods := p.podsOf(slices.Concat(first, later))
	results, err := p.plan(ctx, pods, spare, p.without(first))
	placed := len(core.PodsOf(results.NewNodeClaims)) + len(core.PodsOn(results.ExistingNodes))
	added := len(results.NewNodeClaims)
	if placed < len(pods) || len(later) > 0 && added > 1 || !p.mayCreate(added) {
		return corescheduling.Results{}, err
	}
	return results, err
}

func (p *pricer) commandFor(nodes []rebalance.Node, plan corescheduling.Results) coredisruption.Command {
	command := coredisruption.Command{Results: plan}
	for _, node := range nodes {
		command.Candidates = append(command.Candidates, p.candidates[node.Name])
	}
	for _, claim := range plan.NewNodeClaims {
		command.Replacements = append(command.Replacements, &coredisruption.Replacement{NodeClaim: claim})
	}
	return command
}

// firstStep takes the pods of the later nodes out of a plan. Its one new node keeps its size.
func (p *pricer) firstStep(plan corescheduling.Results, later []rebalance.Node) corescheduling.Results {
	claim := plan.NewNodeClaims[0]
	claim.Pods = slices.DeleteFunc(claim.Pods, func(pod *corev1.Pod) bool { return slices.Contains(namesOf(later), pod.Spec.NodeName) })
	laterClaims := lo.Map(later, func(node rebalance.Node, _ int) string { return p.candidates[node.Name].NodeClaim.Name })
	core.Annotate(claim, v1alpha2.AnnotationPlannedPods, reservation.Plan(claim.Pods).Encode())
	core.Annotate(claim, v1alpha2.AnnotationLaterSteps, strings.Join(laterClaims, ","))
	// Core would not plan the later pods for a restricted node. Annotate has copied the map.
	delete(claim.Annotations, v1alpha2.AnnotationExpensivePlan)
	return plan
}

// mayCreate counts the old nodes against the NodePool's limits, as core does for each NodeClaim that it creates. A move would otherwise fail halfway.
func (p *pricer) mayCreate(added int) bool {
	used := p.stack.Cluster.NodePoolResourcesFor(p.pool.Name)
	limit, isLimited := p.pool.Spec.Limits[resources.Node]
	nodes := used[resources.Node]
	return p.pool.Spec.Limits.ExceededBy(used) == nil && (!isLimited || nodes.Value()+int64(added) <= limit.Value())
}

// boundFallbacks removes the instance types that would use up the saving. It reports false if minValues is then not met.
func boundFallbacks(claims []*corescheduling.NodeClaim, move rebalance.Move) bool {
	for _, claim := range claims {
		_, err := claim.RemoveInstanceTypeOptionsByPriceAndMinValues(claim.Requirements, move.MaxFallbackPrice(priceOf(claim)).PerHour())
		if err != nil || len(claim.InstanceTypeOptions) == 0 {
			return false
		}
	}
	return true
}

// priceOf is that of the first instance type, which is the cheapest.
func priceOf(claim *corescheduling.NodeClaim) pricing.Rate {
	return pricing.FromPerHour(claim.InstanceTypeOptions[0].Offerings[0].Price)
}
