package disruption

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// PreviewMethods is Methods without repair, and without the rules that only delay a command.
// unchanged shows every pod as it is. holdsNodes is set if the controller keeps nodes for their paid time.
func PreviewMethods(core []coredisruption.Method, finder rebalancing.Finder, unchanged client.Client, holdsNodes bool) (methods []coredisruption.Method) {
	var (
		protect        = protector{clock: finder.Clock, client: unchanged, recorder: finder.Recorder, ignoresDelays: true}
		protected      = eachCandidate(protect.allowsCandidate)
		stillProtected = eachCommand(protect.allowsCommand)
		spotOnly       = spotOnlyCheck(finder.Planner.InstanceTypes)
	)
	add := func(method coredisruption.Method, filters []filter, checks []check) {
		methods = append(methods, newChain(method, filters, checks, finder.Clock, finder.Planner.Cluster, finder.Snapshots))
	}
	of := byReason(core)
	for _, emptiness := range of[karpv1.DisruptionReasonEmpty] {
		add(emptiness, []filter{protected}, nil)
	}
	for _, drift := range withExpiry(of[karpv1.DisruptionReasonDrifted], finder.Clock, unchanged) {
		add(drift, []filter{protected, eachCandidate(protect.isNotForcedEarly)}, []check{spotOnly, eachCommand(replacements{finder.Planner}.pack)})
	}
	add(&untimedRebalancing{rebalanceMethod: rebalanceMethod{finder: finder}, holdsNodes: holdsNodes}, []filter{protected}, nil)
	for _, consolidation := range of[karpv1.DisruptionReasonUnderutilized] {
		add(consolidation, []filter{protected}, []check{spotOnly, stillProtected})
	}
	return methods
}

// untimedRebalancing takes every node to be due.
type untimedRebalancing struct {
	rebalanceMethod

	holdsNodes bool
}

func (*untimedRebalancing) ShouldDisrupt(_ context.Context, c *coredisruption.Candidate) bool {
	return rebalancing.IsEligible(c)
}

func (u *untimedRebalancing) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	byPool, err := u.withTiming(ctx, candidates)
	if err != nil {
		return nil, err
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		for i, c := range byPool[pool] {
			if u.holdsNodes && nodepool.SettingsOf(c.NodePool).PaidHour {
				byPool[pool][i].Overlap = rebalance.TypicalHeldOverlap
			}
		}
		command, err := u.finder.Find(ctx, byPool[pool], budgets[pool])
		if err != nil || len(command.Candidates) > 0 {
			return []coredisruption.Command{command}, err
		}
	}
	return nil, nil
}
