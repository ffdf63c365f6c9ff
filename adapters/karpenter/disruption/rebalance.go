package disruption

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

const (
	// validationDelay is the same as that of core's consolidation.
	validationDelay = 15 * time.Second
	// searchInterval is the least time between searches of a NodePool whose due nodes are the same.
	searchInterval = 30 * time.Second
	// restFactor keeps searches that find nothing to a fifth of the time.
	restFactor = 4
)

// rebalanceMethod replaces nodes with a cheaper set of nodes. Core's consolidation launches at most one.
type rebalanceMethod struct {
	finder rebalancing.Finder
	queue  *coredisruption.Queue
	moves  *Moves
	hold   billingHold
	// emptySearches is keyed by NodePool.
	emptySearches map[string]emptySearch
}

// emptySearch is a search that found no move, and what it was given.
type emptySearch struct {
	began, ended time.Time
	clusterState time.Time
	due          sets.Set[string]
	budget       int
}

func (*rebalanceMethod) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonUnderutilized }
func (*rebalanceMethod) Class() string                   { return coredisruption.GracefulDisruptionClass }
func (*rebalanceMethod) ConsolidationType() string       { return rebalancing.ConsolidationType }

func (r *rebalanceMethod) SetNodePoolTotals(totals map[string]coredisruption.NodePoolTotals) {
	r.finder.Totals = totals
}

func (r *rebalanceMethod) ShouldDisrupt(_ context.Context, c *coredisruption.Candidate) bool {
	return rebalancing.IsEligible(c) && nodeclaim.Condition(c.NodeClaim, karpv1.ConditionTypeConsolidatable).IsTrue() &&
		nodeclaim.BackOff(c.NodeClaim, v1alpha2.AnnotationPriceBackOff).Allows(r.finder.Clock.Now())
}

// ComputeCommands returns at most one move.
func (r *rebalanceMethod) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	byPool, err := r.withTiming(ctx, candidates)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(r.emptySearches, func(pool string, _ emptySearch) bool { return byPool[pool] == nil })
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		search := emptySearch{began: r.finder.Clock.Now(), clusterState: r.finder.Planner.Cluster.ConsolidationState(), due: dueNames(byPool[pool]), budget: budgets[pool]}
		if search.budget == 0 || len(search.due) == 0 || r.moves.isRunningIn(pool) || search.repeats(r.emptySearches[pool]) {
			continue
		}
		command, err := r.finder.Find(ctx, byPool[pool], search.budget)
		search.ended = r.finder.Clock.Now()
		if err == nil && len(command.Candidates) > 0 {
			command, err = r.validate(ctx, command)
		}
		if err != nil {
			// An error would keep core's consolidation, which comes next, from running.
			log.FromContext(ctx).Error(err, "failed searching for cheaper nodes, will retry", "NodePool", pool)
		} else if len(command.Candidates) > 0 {
			return []coredisruption.Command{command}, nil
		}
		r.emptySearches[pool] = search
	}
	return nil, nil
}

// repeats reports whether the search is not worth its time so soon after the last one.
func (s emptySearch) repeats(last emptySearch) bool {
	rested := s.began.Sub(last.ended)
	if rested < restFactor*last.ended.Sub(last.began) {
		return true
	}
	hasMore := !last.due.IsSuperset(s.due) || s.budget > last.budget
	return !hasMore && (rested < searchInterval || s.clusterState.Equal(last.clusterState))
}

func dueNames(candidates []rebalancing.Candidate) sets.Set[string] {
	names := sets.New[string]()
	for _, c := range candidates {
		if c.Due {
			names.Insert(c.Name())
		}
	}
	return names
}

// withTiming groups the candidates by NodePool, each group sorted by name.
func (r *rebalanceMethod) withTiming(ctx context.Context, candidates []*coredisruption.Candidate) (map[string][]rebalancing.Candidate, error) {
	windows := map[*coredisruption.Candidate]billing.Window{}
	if r.hold.period > 0 {
		snapshot, err := r.finder.Snapshots(ctx)
		if err != nil {
			return nil, err
		}
		held, err := r.hold.windows(ctx, r.Reason(), candidates, snapshot)
		if err != nil {
			return nil, err
		}
		for _, node := range held {
			windows[node.candidate] = node.Window
		}
	}
	byPool := map[string][]rebalancing.Candidate{}
	for _, c := range slices.SortedFunc(slices.Values(candidates), func(a, b *coredisruption.Candidate) int { return cmp.Compare(a.Name(), b.Name()) }) {
		timed := rebalancing.Candidate{Candidate: c, Due: true, Overlap: rebalance.UnheldOverlap}
		if window, isHeld := windows[c]; isHeld {
			timed.Due, timed.Overlap = rebalance.Timing(r.hold.period, window, r.finder.Clock.Now())
		}
		byPool[c.NodePool.Name] = append(byPool[c.NodePool.Name], timed)
	}
	return byPool, nil
}

// validate waits, and then checks and plans the move again from the cluster's state at that time.
func (r *rebalanceMethod) validate(ctx context.Context, command coredisruption.Command) (coredisruption.Command, error) {
	f := r.finder
	select {
	case <-ctx.Done():
		return coredisruption.Command{}, nil
	case <-f.Clock.After(validationDelay):
	}
	all, err := coredisruption.GetCandidates(ctx, f.Planner.Cluster, f.Planner.Client, f.Recorder, f.Clock, f.Planner.CloudProvider, r.ShouldDisrupt, r.Class(), r.queue)
	if err != nil {
		return coredisruption.Command{}, err
	}
	budgets, err := coredisruption.BuildDisruptionBudgetMapping(ctx, f.Planner.Cluster, f.Clock, f.Planner.Client, f.Planner.CloudProvider, f.Recorder, r.Reason())
	if err != nil {
		return coredisruption.Command{}, err
	}
	byPool, err := r.withTiming(ctx, all)
	if err != nil {
		return coredisruption.Command{}, err
	}
	pool := command.Candidates[0].NodePool.Name
	names := sets.New(command.SourceNodeNames()...)
	current := slices.DeleteFunc(byPool[pool], func(c rebalancing.Candidate) bool { return !names.Has(c.Name()) })
	if len(current) < len(names) || budgets[pool] < len(names) {
		return coredisruption.Command{}, nil
	}
	return f.Confirm(ctx, current)
}
