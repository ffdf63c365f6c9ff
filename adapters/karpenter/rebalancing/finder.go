// Package rebalancing finds the moves that replace running nodes with cheaper ones. The controller and the preview command both use it.
package rebalancing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// ConsolidationType names rebalancing in core's metrics and logs.
const ConsolidationType = "rebalance"

// Candidate is a node that core allows to be disrupted, with its timing.
type Candidate struct {
	*coredisruption.Candidate

	Due     bool
	Overlap float64
}

// isEligible leaves out consolidateAfter and the back-off, which only delay a move. Spot nodes are left to core, which has its own rules for them.
func isEligible(c *coredisruption.Candidate) bool {
	return nodepool.SettingsOf(c.NodePool).Rebalances(c.NodeClaim) && !c.IsEmpty() && c.Price > 0 && c.Labels()[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeSpot
}

// Finder searches one NodePool at a time. It is not safe for concurrent use.
type Finder struct {
	stack     *core.Stack
	planner   provisioning.Planner
	snapshots snapshot.Source
	check     MoveCheck
	// totals is what core scores a move with under the Balanced policy.
	totals map[string]coredisruption.NodePoolTotals
}

func NewFinder(stack *core.Stack, planner provisioning.Planner, snapshots snapshot.Source, check MoveCheck) *Finder {
	return &Finder{stack: stack, planner: planner, snapshots: snapshots, check: check}
}

// find proposes nothing if there is no worthwhile move. The candidates must be of one NodePool.
// After the timeout, it takes the best move so far.
func (f *Finder) find(ctx context.Context, candidates []Candidate, budget int, timeout time.Duration) (proposal, error) {
	p, nodes, err := f.newPricer(ctx, candidates, budget)
	if err != nil || budget < 1 || !slices.ContainsFunc(nodes, func(node rebalance.Node) bool { return node.Due }) {
		return proposal{}, err
	}
	searchCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	shares, err := p.shares(searchCtx, nodes)
	move, found := rebalance.Search(nodes, shares, budget, func(set []rebalance.Node) (rebalance.Move, bool) {
		priced, priceErr := p.price(searchCtx, set)
		err = cmp.Or(err, priceErr)
		return priced.move, priced.exists()
	})
	if !found {
		return proposal{}, err
	}
	if better, err := f.isDeletionBetter(ctx, p, move); err != nil || better {
		return proposal{}, err
	}
	return p.price(ctx, move.Nodes)
}

// confirm plans the move of exactly these candidates again. It proposes nothing if that is no longer worthwhile.
func (f *Finder) confirm(ctx context.Context, candidates []Candidate, budget int) (proposal, error) {
	p, nodes, err := f.newPricer(ctx, candidates, budget)
	if err != nil || len(nodes) < len(candidates) {
		return proposal{}, err
	}
	priced, err := p.price(ctx, nodes)
	if err != nil || !priced.move.IsWorthwhile() {
		return proposal{}, err
	}
	return priced, nil
}

// isDeletionBetter reports whether core saves as much by deleting one of the move's nodes, which buys no server.
func (f *Finder) isDeletionBetter(ctx context.Context, p *pricer, move rebalance.Move) (bool, error) {
	for _, node := range move.Nodes {
		if !node.Due || node.Price < move.Saving() {
			continue
		}
		c := p.candidates[node.Name]
		results, err := f.stack.SimulateConsolidation(ctx, c)
		if err != nil {
			return false, fmt.Errorf("simulating the deletion of node %s: %w", node.Name, err)
		}
		approved, _ := coredisruption.EvaluateBalancedMove(ctx, coredisruption.Command{Candidates: []*coredisruption.Candidate{c}}, f.totals)
		passes := !p.check.followsLoad || p.check.consolidationOf([]rebalance.Node{node}, results).IsWorthwhile()
		if approved && passes && len(results.NewNodeClaims) == 0 && results.AllNonPendingPodsScheduled() {
			return true, nil
		}
	}
	return false, nil
}

// Describe lists the plans of a move's old and new nodes, such as "2 × STARTER-4xCPU-8GB".
func Describe(command coredisruption.Command) (from, to string) {
	var old, planned []string
	for _, c := range command.Candidates {
		old = append(old, c.Labels()[corev1.LabelInstanceTypeStable])
	}
	for _, replacement := range command.Replacements {
		planned = append(planned, replacement.InstanceTypeOptions[0].Name)
	}
	return countPlans(old), countPlans(planned)
}

func countPlans(names []string) string {
	counts := lo.CountValues(names)
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[name], name))
	}
	return strings.Join(parts, ", ")
}
