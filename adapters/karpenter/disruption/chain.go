package disruption

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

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
	// snapshot reads the cluster at its first call. The checks get a newer one than the filters, because core waits in between.
	snapshot func() (*snapshot.Snapshot, error)
}

func (r round) reason() protection.Reason { return drain.ProtectionReason(r.method.Reason()) }

// compute runs the method. It is given copies, because some methods sort the candidates and count the budgets down.
func (r round) compute(ctx context.Context) ([]coredisruption.Command, error) {
	commands, err := r.method.ComputeCommands(ctx, maps.Clone(r.budgets), slices.Clone(r.candidates)...)
	return slices.DeleteFunc(commands, func(c coredisruption.Command) bool { return len(c.Candidates) == 0 }), err
}

// filter returns the candidates that the method may consider.
type filter func(ctx context.Context, r round) ([]*coredisruption.Candidate, error)

// check returns the commands that may run. It may change them.
type check func(ctx context.Context, r round, commands []coredisruption.Command) ([]coredisruption.Command, error)

// eachCandidate makes a filter of a rule for one candidate.
func eachCandidate(allows func(context.Context, round, *coredisruption.Candidate) (bool, error)) filter {
	return func(ctx context.Context, r round) ([]*coredisruption.Candidate, error) {
		return keep(r.candidates, func(c **coredisruption.Candidate) (bool, error) { return allows(ctx, r, *c) })
	}
}

// eachCommand makes a check of a rule for one command.
func eachCommand(allows func(context.Context, round, *coredisruption.Command) (bool, error)) check {
	return func(ctx context.Context, r round, commands []coredisruption.Command) ([]coredisruption.Command, error) {
		return keep(commands, func(command *coredisruption.Command) (bool, error) { return allows(ctx, r, command) })
	}
}

func keep[T any](items []T, allows func(*T) (bool, error)) (kept []T, _ error) {
	for _, item := range items {
		allowed, err := allows(&item)
		if err != nil {
			return nil, err
		}
		if allowed {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

// chain is one of core's methods behind the provider's rules. Core calls it from one goroutine.
type chain struct {
	coredisruption.Method

	filters []filter
	checks  []check

	clock     clock.PassiveClock
	cluster   *state.Cluster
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
	r := round{method: c.Method, budgets: budgets, candidates: slices.DeleteFunc(slices.Clone(candidates), c.wasRefused), snapshot: c.lazySnapshot(ctx)}
	for _, filter := range c.filters {
		var err error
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
	r.snapshot = c.lazySnapshot(ctx)
	accepted, err := c.check(ctx, r, proposed)
	c.noteRefusals(proposed, accepted)
	return accepted, err
}

func (c *chain) lazySnapshot(ctx context.Context) func() (*snapshot.Snapshot, error) {
	return sync.OnceValues(func() (*snapshot.Snapshot, error) { return c.snapshots(ctx) })
}

func (c *chain) check(ctx context.Context, r round, commands []coredisruption.Command) (_ []coredisruption.Command, err error) {
	for _, check := range c.checks {
		commands, err = check(ctx, r, commands)
		if err != nil {
			return nil, err
		}
	}
	return commands, nil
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
		for _, candidate := range command.Candidates {
			if running.Has(candidate.Name()) {
				continue
			}
			c.refusedAt[candidate.Name()] = c.clock.Now()
			// Core has reserved a replica for the replacement, and releases it only when the command runs.
			if candidate.OwnedByStaticNodePool() {
				c.cluster.NodePoolState.ReleaseNodeCount(candidate.NodePool.Name, int64(len(command.Replacements)))
			}
		}
	}
}

func (c *chain) forgetRefusals() {
	maps.DeleteFunc(c.refusedAt, func(_ string, at time.Time) bool { return c.clock.Since(at) > refusalBackOff })
}

// resetConsolidationCache makes core evaluate a node that the filters have just let through. Core otherwise caches "nothing to do" for five minutes.
func (c *chain) resetConsolidationCache(r round) {
	names := sets.New[string]()
	for _, candidate := range r.candidates {
		names.Insert(candidate.Name())
	}
	if r.reason() == protection.Price && !c.lastConsidered.IsSuperset(names) {
		c.cluster.MarkUnconsolidated()
	}
	c.lastConsidered = names
}
