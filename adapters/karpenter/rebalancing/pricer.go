package rebalancing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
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
	// candidates and pods are keyed by the node's name.
	candidates map[string]*coredisruption.Candidate
	pods       map[string][]*corev1.Pod
}

// newPricer leaves out each node that has room for a CapacityBuffer, or would lose data. The latter holds even without protection.
func (f *Finder) newPricer(ctx context.Context, candidates []Candidate) (_ *pricer, nodes []rebalance.Node, _ error) {
	p := &pricer{
		stack: f.stack, planner: f.planner, totals: f.totals,
		pool: candidates[0].NodePool, active: f.stack.Cluster.DeepCopyNodes().Active(),
		candidates: map[string]*coredisruption.Candidate{}, pods: map[string][]*corev1.Pod{},
	}
	replicas, err := snapshot.CountReplicas(ctx, f.stack.Client)
	if err != nil {
		return nil, nil, err
	}
	p.snapshot, err = f.snapshots(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range candidates {
		pods, err := nodeutils.ReschedulablePods(ctx, f.stack.Client, c.Name())
		if err != nil {
			return nil, nil, fmt.Errorf("listing the pods of node %s: %w", c.Name(), err)
		}
		if len(pods) == 0 || p.snapshot.Node(c.Name()).LosesDataInAMove() || f.stack.Cluster.HasBufferPods(c.ProviderID()) {
			continue
		}
		node := rebalance.Node{Name: c.Name(), Price: pricing.FromPerHour(c.Price), Due: c.Due, Overlap: c.Overlap, Pods: len(pods)}
		for _, pod := range pods {
			if replicas.Describe(pod).IsSensitive() {
				node.SensitivePods++
			}
		}
		p.candidates[node.Name] = c.Candidate
		p.pods[node.Name] = pods
		nodes = append(nodes, node)
	}
	return p, nodes, nil
}

// plan returns no NodeClaim if the NodePool is not Ready, or the search is out of time.
func (p *pricer) plan(ctx context.Context, nodes []rebalance.Node) (corescheduling.Results, error) {
	var pods []*corev1.Pod
	leaving := sets.New[string]()
	for _, node := range nodes {
		pods = append(pods, p.pods[node.Name]...)
		leaving.Insert(node.Name)
	}
	staying := slices.DeleteFunc(slices.Clone(p.active), func(node *state.StateNode) bool { return leaving.Has(node.Name()) })
	results, err := p.planner.PlanApart(ctx, p.pool.Name, pods, staying)
	if errors.Is(err, core.ErrNoNodePools) || ctx.Err() != nil {
		return corescheduling.Results{}, nil //nolint:nilerr // Neither is a fault.
	}
	return results, err
}

// shares divides the price of one packing of all the pods among the nodes that they come from. It leaves out each node
// that has a pod with no place. It ignores quota, because no move has to replace all the nodes at once.
func (p *pricer) shares(ctx context.Context, nodes []rebalance.Node) (map[string]pricing.Rate, error) {
	results, err := p.plan(core.WithView(ctx, core.View{AccountBounds: core.NoBounds}), nodes)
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

// price returns a command with no candidates if the nodes cannot be replaced now.
func (p *pricer) price(ctx context.Context, nodes []rebalance.Node) (coredisruption.Command, pricing.Rate, error) {
	// Nodes that may each leave can together hold a workload's last pods.
	names := lo.Map(nodes, func(node rebalance.Node, _ int) string { return node.Name })
	if p.snapshot.Check(protection.Price, names...).Blocker.Blocks() {
		return coredisruption.Command{}, 0, nil
	}
	results, err := p.plan(ctx, nodes)
	if err != nil {
		return coredisruption.Command{}, 0, err
	}
	move := rebalance.Move{Nodes: nodes}
	command := coredisruption.Command{Results: results}
	unplaced := 0
	for _, node := range nodes {
		command.Candidates = append(command.Candidates, p.candidates[node.Name])
		unplaced += node.Pods
	}
	for _, claim := range results.NewNodeClaims {
		command.Replacements = append(command.Replacements, &coredisruption.Replacement{NodeClaim: claim})
		move.NewPrice += priceOf(claim)
		unplaced -= len(claim.Pods)
	}
	if unplaced > 0 || move.Saving() <= 0 || !p.mayCreate(len(results.NewNodeClaims)) || !boundFallbacks(results.NewNodeClaims, move) {
		return coredisruption.Command{}, 0, nil
	}
	if approved, _ := coredisruption.EvaluateBalancedMove(ctx, command, p.totals); !approved {
		return coredisruption.Command{}, 0, nil
	}
	return command, move.NewPrice, nil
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
