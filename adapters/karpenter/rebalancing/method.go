package rebalancing

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// validationDelay is that of core's consolidation.
const validationDelay = 15 * time.Second

// Windows holds when each held node may be removed.
type Windows map[*coredisruption.Candidate]billing.Window

// Schedule says when the nodes that are held for their paid time may be removed.
type Schedule interface {
	// Windows leaves out the nodes that are never held.
	Windows(ctx context.Context, candidates []*coredisruption.Candidate) (Windows, error)
	// NextRemoval is when the next empty node is due. It is zero if there is none.
	NextRemoval() time.Time
}

// Method replaces nodes with a cheaper set of nodes. Core's consolidation launches at most one.
type Method struct {
	base
	clock    clock.Clock
	stack    *core.Stack
	moves    *Moves
	schedule Schedule
	hold     billing.Hold
	// fruitless holds each NodePool's last search that found no move.
	fruitless map[string]rebalance.Attempt
}

func NewMethod(clk clock.Clock, stack *core.Stack, finder *Finder, moves *Moves, schedule Schedule, hold billing.Hold) *Method {
	return &Method{base{finder}, clk, stack, moves, schedule, hold, map[string]rebalance.Attempt{}}
}

// base is what the methods of the controller and of a preview share.
type base struct{ finder *Finder }

func (base) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonUnderutilized }
func (base) Class() string                   { return coredisruption.GracefulDisruptionClass }
func (base) ConsolidationType() string       { return ConsolidationType }

func (b base) SetNodePoolTotals(totals map[string]coredisruption.NodePoolTotals) {
	b.finder.totals = totals
}

// ShouldDisrupt implements core's Method.
func (m *Method) ShouldDisrupt(_ context.Context, c *coredisruption.Candidate) bool {
	return isEligible(c) && nodeclaim.Condition(c.NodeClaim, karpv1.ConditionTypeConsolidatable).IsTrue() &&
		nodeclaim.BackOff(c.NodeClaim, v1alpha2.AnnotationPriceBackOff).Allows(m.clock.Now())
}

// ComputeCommands returns at most one move.
func (m *Method) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	byPool, err := m.withTiming(ctx, candidates)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(m.fruitless, func(pool string, _ rebalance.Attempt) bool { return byPool[pool] == nil })
	deadline := m.clock.Now().Add(rebalance.SearchTime(m.schedule.NextRemoval(), m.clock.Now()))
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		attempt := rebalance.Attempt{
			Began: m.clock.Now(), ClusterChanged: m.stack.Cluster.ConsolidationState(), Due: dueNames(byPool[pool]), Budget: budgets[pool],
		}
		if !attempt.Began.Before(deadline) || m.moves.isRunningIn(pool) || !attempt.IsWorthItsTime(m.fruitless[pool]) {
			continue
		}
		found, err := m.finder.find(ctx, byPool[pool], attempt.Budget, deadline.Sub(attempt.Began))
		attempt.Ended = m.clock.Now()
		attempt.WasCutShort = !attempt.Ended.Before(deadline)
		if err == nil && found.exists() {
			found, err = m.validate(ctx, pool, found.move)
		}
		if err != nil {
			// An error would keep core's consolidation, which comes next, from running.
			log.FromContext(ctx).Error(err, "failed searching for cheaper nodes, will retry", "NodePool", pool)
		} else if found.exists() {
			return []coredisruption.Command{found.command}, nil
		}
		m.fruitless[pool] = attempt
	}
	return nil, nil
}

func dueNames(candidates []Candidate) (names []string) {
	for _, c := range candidates {
		if c.Due {
			names = append(names, c.Name())
		}
	}
	return names
}

func (m *Method) withTiming(ctx context.Context, candidates []*coredisruption.Candidate) (map[string][]Candidate, error) {
	windows, err := m.schedule.Windows(ctx, candidates)
	return groupByPool(candidates, func(c *Candidate) {
		if window, isHeld := windows[c.Candidate]; isHeld {
			c.Due, c.Overlap = rebalance.Timing(m.hold.Period(), window, m.clock.Now())
		}
	}), err
}

// groupByPool sorts each group by name. A node has the timing of one that is not held, unless adjust changes that.
func groupByPool(candidates []*coredisruption.Candidate, adjust func(*Candidate)) map[string][]Candidate {
	byPool := map[string][]Candidate{}
	byName := func(a, b *coredisruption.Candidate) int { return cmp.Compare(a.Name(), b.Name()) }
	for _, c := range slices.SortedFunc(slices.Values(candidates), byName) {
		timed := Candidate{Candidate: c, Due: true, Overlap: rebalance.UnheldOverlap}
		adjust(&timed)
		byPool[c.NodePool.Name] = append(byPool[c.NodePool.Name], timed)
	}
	return byPool
}

// validate waits, and then checks and plans the move again from the cluster's state at that time.
func (m *Method) validate(ctx context.Context, pool string, move rebalance.Move) (proposal, error) {
	select {
	case <-ctx.Done():
		return proposal{}, nil
	case <-m.clock.After(validationDelay):
	}
	all, budgets, err := m.stack.Candidates(ctx, m)
	if err != nil {
		return proposal{}, err
	}
	byPool, err := m.withTiming(ctx, all)
	byName := lo.KeyBy(byPool[pool], func(c Candidate) string { return c.Name() })
	// The order decides which nodes make the first step.
	current := lo.FilterMap(move.Nodes, func(node rebalance.Node, _ int) (Candidate, bool) {
		c, found := byName[node.Name]
		return c, found
	})
	if err != nil || len(current) < len(move.Nodes) {
		return proposal{}, err
	}
	return m.finder.confirm(ctx, current, budgets[pool])
}

// previewMethod takes every node to be due, and waits for nothing.
type previewMethod struct {
	base
	hold billing.Hold
}

// NewPreviewMethod returns rebalancing for a preview.
func NewPreviewMethod(finder *Finder, hold billing.Hold) coredisruption.Method {
	return previewMethod{base: base{finder}, hold: hold}
}

func (previewMethod) ShouldDisrupt(_ context.Context, c *coredisruption.Candidate) bool {
	return isEligible(c)
}

func (m previewMethod) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	byPool := groupByPool(candidates, func(c *Candidate) {
		if m.hold > 0 && nodepool.SettingsOf(c.NodePool).PaidHour {
			c.Overlap = rebalance.TypicalHeldOverlap
		}
	})
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		found, err := m.finder.find(ctx, byPool[pool], budgets[pool], rebalance.LongestSearch)
		if err != nil || found.exists() {
			return []coredisruption.Command{found.command}, err
		}
	}
	return nil, nil
}
