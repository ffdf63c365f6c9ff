package karpenter

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// releaseTimeout bounds the search, as all disruption waits for it.
const releaseTimeout = 10 * time.Second

// neededElsewhere returns the held nodes whose quota, or whose share of a pool's
// limits, would let core place a pod that it now cannot. Core's scheduler decides.
func (s scene) neededElsewhere(ctx context.Context, held []*disruption.Candidate) []*disruption.Candidate {
	if stuck, _ := stuckPods(ctx, s.client, s.cluster); len(held) == 0 || len(stuck) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	fewest := s.unplacedWithout(ctx, held)
	if fewest >= s.unplacedWithout(ctx, nil) {
		return nil
	}
	// Keep back each node that makes no difference, the dearest first.
	needed := slices.SortedFunc(slices.Values(held), func(a, b *disruption.Candidate) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Name(), b.Name()))
	})
	for i := len(needed) - 1; i >= 0; i-- {
		if rest := slices.Delete(slices.Clone(needed), i, i+1); s.unplacedWithout(ctx, rest) <= fewest {
			needed = rest
		}
	}
	return needed
}

// unplacedWithout counts the pods that would have no node once these, and all that are already leaving, are gone.
func (s scene) unplacedWithout(ctx context.Context, gone []*disruption.Candidate) int {
	var freed quota.Amounts
	for _, c := range gone {
		freed = freed.Plus(s.provider.need(ctx, c.NodeClaim))
	}
	for _, node := range s.cluster.DeepCopyNodes().Deleting() {
		if node.NodeClaim != nil {
			freed = freed.Plus(s.provider.need(ctx, node.NodeClaim))
		}
	}
	results, err := disruption.SimulateScheduling(
		supposeFreed(ctx, freed), s.client, s.cluster, s.provisioner, s.clock, s.recorder, nil, disruption.SimulationOptions{}, gone...)
	if err != nil {
		return math.MaxInt
	}
	return len(results.PodErrors)
}

// need is the quota that a claim's server holds, or nothing if that cannot be told.
func (p *CloudProvider) need(ctx context.Context, claim *karpv1.NodeClaim) quota.Amounts {
	r, err := p.newRequest(ctx, claim)
	if err != nil {
		return nil
	}
	return r.menu.describe(planOfLabels(claim.Labels)).Need
}
