package disruption

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// refusalBackOff is the least time for which the nodes of a refused command are passed over.
const refusalBackOff = 30 * time.Second

// round is one turn of one method in core's loop.
type round struct {
	method     coredisruption.Method
	budgets    map[string]int
	candidates []*coredisruption.Candidate
	// snapshot is read again for each check, because core waits whenever it computes a command.
	snapshot *snapshot.Snapshot
}

func (r round) reason() protection.Reason { return drain.ProtectionReason(r.method.Reason()) }

func (r round) compute(ctx context.Context) ([]coredisruption.Command, error) {
	return core.ComputeCommands(ctx, r.method, r.budgets, r.candidates)
}

// filter returns the candidates that the method may consider.
type filter func(ctx context.Context, r round) ([]*coredisruption.Candidate, error)

// check returns the commands that may run. It may change them.
type check func(ctx context.Context, r round, commands []coredisruption.Command) ([]coredisruption.Command, error)

// eachCandidate makes a filter of a rule for one candidate.
func eachCandidate(allows func(context.Context, round, *coredisruption.Candidate) bool) filter {
	return func(ctx context.Context, r round) ([]*coredisruption.Candidate, error) {
		return lo.Filter(r.candidates, func(c *coredisruption.Candidate, _ int) bool { return allows(ctx, r, c) }), nil
	}
}

// eachCommand makes a check of a rule for one command.
func eachCommand(allows func(context.Context, round, *coredisruption.Command) (bool, error)) check {
	return func(ctx context.Context, r round, commands []coredisruption.Command) (kept []coredisruption.Command, _ error) {
		for _, command := range commands {
			if allowed, err := allows(ctx, r, &command); err != nil {
				return nil, err
			} else if allowed {
				kept = append(kept, command)
			}
		}
		return kept, nil
	}
}

// chain is one of core's methods behind the provider's rules. Core calls it from one goroutine.
type chain struct {
	coredisruption.Method

	filters []filter
	checks  []check

	clock     clock.PassiveClock
	stack     *core.Stack
	snapshots snapshot.Source

	// refusedAt is keyed by the node's name.
	refusedAt map[string]time.Time
	// lastConsidered names the candidates that the method was last given.
	lastConsidered sets.Set[string]
}

// SetNodePoolTotals is not part of Method. Core finds it by a type assertion, so it must be forwarded.
func (c *chain) SetNodePoolTotals(totals map[string]coredisruption.NodePoolTotals) {
	if setter, ok := c.Method.(coredisruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
}

// ComputeCommands applies the filters, the method and the checks, in that order.
//
// Core's methods return only the first command that they find. So the nodes of a refused command are passed over
// until the method has found nothing among the others.
func (c *chain) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	current, err := c.snapshots(ctx)
	if err != nil {
		return nil, err
	}
	r := round{method: c.Method, budgets: budgets, candidates: slices.DeleteFunc(slices.Clone(candidates), c.wasRefused), snapshot: current}
	if len(r.candidates) < len(candidates) {
		c.stack.ReconsiderAt(c.clock.Now())
	}
	for _, filter := range c.filters {
		r.candidates, err = filter(ctx, r)
		if err != nil {
			return nil, err
		}
	}
	c.resetConsolidationCache(r)
	if len(r.candidates) == 0 {
		c.forgetRefusals()
		return nil, nil
	}
	proposed, err := r.compute(ctx)
	if err != nil {
		return nil, err
	}
	if len(proposed) == 0 {
		c.forgetRefusals()
	}
	accepted, err := c.check(ctx, r, proposed)
	c.noteRefusals(proposed, accepted)
	return accepted, err
}

func (c *chain) check(ctx context.Context, r round, commands []coredisruption.Command) (_ []coredisruption.Command, err error) {
	for _, check := range c.checks {
		if len(commands) > 0 {
			r.snapshot, err = c.snapshots(ctx)
			if err != nil {
				return nil, err
			}
		}
		commands, err = check(ctx, r, commands)
		if err != nil {
			return nil, err
		}
	}
	return commands, nil
}

// PassedOver counts the nodes of the commands that the method has refused lately. A further call may find a command among the others.
func PassedOver(method coredisruption.Method) int {
	if c, isChain := method.(*chain); isChain {
		return len(c.refusedAt)
	}
	return 0
}

func (c *chain) wasRefused(candidate *coredisruption.Candidate) bool {
	_, refused := c.refusedAt[candidate.Name()]
	return refused
}

func (c *chain) noteRefusals(proposed, accepted []coredisruption.Command) {
	running := sets.New[string]()
	for _, command := range accepted {
		running.Insert(command.SourceNodeNames()...)
	}
	for _, command := range proposed {
		refused := sets.New(command.SourceNodeNames()...).Difference(running)
		for name := range refused {
			c.refusedAt[name] = c.clock.Now()
		}
		if len(refused) > 0 {
			c.stack.ReleaseReplicas(command)
			c.stack.ReconsiderAt(c.clock.Now())
		}
	}
}

func (c *chain) forgetRefusals() {
	maps.DeleteFunc(c.refusedAt, func(_ string, at time.Time) bool { return c.clock.Since(at) > refusalBackOff })
}

// resetConsolidationCache makes core evaluate a node that the filters have just let through. Core otherwise caches "nothing to do" for five minutes.
func (c *chain) resetConsolidationCache(r round) {
	names := sets.New(namesOf(r.candidates)...)
	if r.reason() == protection.Price && !c.lastConsidered.IsSuperset(names) {
		c.stack.Cluster.MarkUnconsolidated()
	}
	c.lastConsidered = names
}
