package rebalancing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// pricer implements rebalance.Pricer for one search.
type pricer struct {
	Finder

	ctx      context.Context //nolint:containedctx // The domain calls back with no context.
	pool     *karpv1.NodePool
	active   state.StateNodes
	snapshot *snapshot.Snapshot
	// candidates and pods are keyed by the node's name.
	candidates map[string]*coredisruption.Candidate
	pods       map[string][]*corev1.Pod

	// commands holds each possible move that has been priced.
	commands map[string]coredisruption.Command
	// err is the first failure. That set of nodes counts as impossible.
	err error
}

// newPricer leaves out each node that has room for a CapacityBuffer, or would lose data. The latter holds even without protection.
func (f Finder) newPricer(ctx context.Context, candidates []Candidate) (_ *pricer, nodes []rebalance.Node, _ error) {
	p := &pricer{
		Finder: f, ctx: ctx, pool: candidates[0].NodePool, active: f.Planner.Cluster.DeepCopyNodes().Active(),
		candidates: map[string]*coredisruption.Candidate{}, pods: map[string][]*corev1.Pod{}, commands: map[string]coredisruption.Command{},
	}
	replicas, err := snapshot.CountReplicas(ctx, f.Planner.Client)
	if err != nil {
		return nil, nil, err
	}
	p.snapshot, err = f.Snapshots(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range candidates {
		pods, err := nodeutils.ReschedulablePods(ctx, f.Planner.Client, c.Name())
		if err != nil {
			return nil, nil, fmt.Errorf("listing the pods of node %s: %w", c.Name(), err)
		}
		if len(pods) == 0 || p.snapshot.Node(c.Name()).LosesDataInAMove() || f.Planner.Cluster.HasBufferPods(c.ProviderID()) {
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

// plan returns no NodeClaim if it fails.
func (p *pricer) plan(planner provisioning.Planner, nodes []rebalance.Node) corescheduling.Results {
	var pods []*corev1.Pod
	leaving := sets.New[string]()
	for _, node := range nodes {
		pods = append(pods, p.pods[node.Name]...)
		leaving.Insert(node.Name)
	}
	staying := slices.DeleteFunc(slices.Clone(p.active), func(node *state.StateNode) bool { return leaving.Has(node.Name()) })
	results, err := planner.PlanApart(p.ctx, p.pool.Name, pods, staying)
	if err == nil {
		return results
	}
	// The NodePool is not Ready, or the search is out of time.
	if !errors.Is(err, coreprovisioning.ErrNodePoolsNotFound) && p.ctx.Err() == nil {
		p.err = cmp.Or(p.err, err)
	}
	return corescheduling.Results{}
}

// Shares ignores quota, because no move has to replace all the nodes at once.
func (p *pricer) Shares(nodes []rebalance.Node) map[string]pricing.Rate {
	unbounded := p.Planner
	unbounded.IgnoreAccountBounds = true
	shares := map[string]pricing.Rate{}
	placed := map[string]int{}
	for _, claim := range p.plan(unbounded, nodes).NewNodeClaims {
		for i, share := range podShares(claim) {
			shares[claim.Pods[i].Spec.NodeName] += pricing.Rate(share * float64(priceOf(claim)))
			placed[claim.Pods[i].Spec.NodeName]++
		}
	}
	maps.DeleteFunc(shares, func(name string, _ pricing.Rate) bool { return placed[name] < len(p.pods[name]) })
	return shares
}

// podShares add up to one. A pod weighs as much as its largest share of any resource of the node.
func podShares(claim *corescheduling.NodeClaim) []float64 {
	allocatable := claim.InstanceTypeOptions[0].Allocatable()
	shares := make([]float64, len(claim.Pods))
	var total float64
	for i, pod := range claim.Pods {
		for name, requested := range resources.RequestsForPods(pod) {
			if room := allocatable[name]; !room.IsZero() {
				shares[i] = max(shares[i], requested.AsApproximateFloat64()/room.AsApproximateFloat64())
			}
		}
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

func (p *pricer) Price(nodes []rebalance.Node) (_ pricing.Rate, possible bool) {
	// Nodes that may each leave can together hold a workload's last pods.
	if p.snapshot.Check(protection.Price, namesOf(nodes)...).Blocker.Blocks() {
		return 0, false
	}
	results := p.plan(p.Planner, nodes)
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
		return 0, false
	}
	if approved, _ := coredisruption.EvaluateBalancedMove(p.ctx, command, p.Totals); !approved {
		return 0, false
	}
	p.commands[keyOf(nodes)] = command
	return move.NewPrice, true
}

// mayCreate counts the old nodes against the NodePool's limits, as core does for each NodeClaim that it creates. A move would otherwise fail halfway.
func (p *pricer) mayCreate(added int) bool {
	used := p.Planner.Cluster.NodePoolResourcesFor(p.pool.Name)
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

func keyOf(nodes []rebalance.Node) string { return strings.Join(namesOf(nodes), ",") }

func namesOf(nodes []rebalance.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}
