// Package rebalancing finds the moves that replace running nodes with cheaper ones. The controller and the preview command both use it.
package rebalancing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// ConsolidationType names rebalancing in core's metrics and logs.
const ConsolidationType = "rebalance"

// searchTimeout is the same as that of core's multi-node consolidation. A search then takes the best move so far.
const searchTimeout = time.Minute

// Candidate is a node that core allows to be disrupted, with its timing.
type Candidate struct {
	*coredisruption.Candidate

	Due     bool
	Overlap float64
}

// IsEligible leaves out consolidateAfter and the back-off, which only delay a move. Spot nodes are left to core, which has its own rules for them.
func IsEligible(c *coredisruption.Candidate) bool {
	return nodepool.SettingsOf(c.NodePool).Rebalances(c.NodeClaim) && !c.IsEmpty() && c.Price > 0 && c.Labels()[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeSpot
}

// Finder searches one NodePool at a time.
type Finder struct {
	Clock     clock.Clock
	Recorder  events.Recorder
	Planner   provisioning.Planner
	Snapshots snapshot.Source
	// Totals is what core scores a move with under the Balanced policy.
	Totals map[string]coredisruption.NodePoolTotals
}

// Find returns a command with no candidates if there is no worthwhile move. The candidates must be of one NodePool.
func (f Finder) Find(ctx context.Context, candidates []Candidate, budget int) (coredisruption.Command, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	f.Planner.Patcher = &checkedOnce{patcher: f.Planner.Patcher}
	p, nodes, err := f.newPricer(ctx, candidates)
	if err != nil {
		return coredisruption.Command{}, err
	}
	move, found := rebalance.Search(nodes, budget, p)
	if !found {
		return coredisruption.Command{}, cmp.Or(p.err, ctx.Err())
	}
	if better, err := f.isDeletionBetter(context.WithoutCancel(ctx), p, move); err != nil || better {
		return coredisruption.Command{}, err
	}
	return p.commands[keyOf(move.Nodes)], nil
}

// Confirm plans the move of exactly these candidates again. It returns a command with no candidates if that is no longer worthwhile.
func (f Finder) Confirm(ctx context.Context, candidates []Candidate) (coredisruption.Command, error) {
	p, nodes, err := f.newPricer(ctx, candidates)
	if err != nil || len(nodes) < len(candidates) {
		return coredisruption.Command{}, err
	}
	price, possible := p.Price(nodes)
	if !possible || !(rebalance.Move{Nodes: nodes, NewPrice: price}).IsWorthwhile() {
		return coredisruption.Command{}, p.err
	}
	return p.commands[keyOf(nodes)], nil
}

// isDeletionBetter reports whether core saves as much by deleting one of the move's nodes, which buys no server.
func (f Finder) isDeletionBetter(ctx context.Context, p *pricer, move rebalance.Move) (bool, error) {
	for _, node := range move.Nodes {
		if !node.Due || node.Price < move.Saving() {
			continue
		}
		c := p.candidates[node.Name]
		results, err := coredisruption.SimulateScheduling(ctx, f.Planner.Client, f.Planner.Cluster, f.Planner.Provisioner, f.Clock, f.Recorder,
			[]corescheduling.Options{corescheduling.IsConsolidationSimulation}, coredisruption.SimulationOptions{}, c)
		if err != nil {
			return false, fmt.Errorf("simulating the deletion of node %s: %w", node.Name, err)
		}
		approved, _ := coredisruption.EvaluateBalancedMove(ctx, coredisruption.Command{Candidates: []*coredisruption.Candidate{c}}, f.Totals)
		if approved && len(results.NewNodeClaims) == 0 && results.AllNonPendingPodsScheduled() {
			return true, nil
		}
	}
	return false, nil
}

// checkedOnce keeps a search from sending a dry run for each packing that it tries.
type checkedOnce struct {
	patcher  provisioning.PatchChecker
	once     sync.Once
	canPatch bool
}

func (c *checkedOnce) CanPatch(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) bool {
	c.once.Do(func() { c.canPatch = c.patcher.CanPatch(ctx, pool, pods) })
	return c.canPatch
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
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[name], name))
	}
	return strings.Join(parts, ", ")
}
