package packing

import (
	"math"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

const (
	// mostNodesAtOnce is how many nodes one attempt packs again.
	mostNodesAtOnce = 5
	// The search gives up after this many attempts for each pod that bring no gain.
	attemptsPerPod = 40
)

// improve packs the pods of a few nodes again, with values changed at random, and keeps each result that is no worse.
func (s *search) improve(current packing, budget int) {
	end := s.work + budget
	maxFailures := attemptsPerPod * countPods(podsOf(current.nodes))
	learned := slices.Clone(s.values)
	defer copy(s.values, learned)

	nodes := slices.Clone(current.nodes)
	unplaced := current.unplaced
	for failures := 0; failures < maxFailures && s.work < end; failures++ {
		kept, removed := s.removeSome(nodes)
		before := s.newPacking(removed, unplaced)
		after := s.repack(before, s.freeAfter(kept), learned)
		if s.isBetter(before, after) {
			continue
		}
		nodes = append(kept, after.nodes...) //nolint:gocritic // kept is the front of nodes.
		unplaced = after.unplaced
		if s.isBetter(after, before) {
			failures = 0
			s.found.add(s.newPacking(slices.Clone(nodes), unplaced))
		}
	}
}

// removeSome moves a few nodes to the end of the slice, and returns the two parts. It favours nodes that cost much for their pods.
func (s *search) removeSome(nodes []Node) (kept, removed []Node) {
	keep := max(0, len(nodes)-1-s.random.IntN(mostNodesAtOnce))
	for last := len(nodes) - 1; last >= keep; last-- {
		chosen := s.random.IntN(last + 1)
		if other := s.random.IntN(last + 1); s.valueForMoney(nodes[other]) < s.valueForMoney(nodes[chosen]) {
			chosen = other
		}
		nodes[chosen], nodes[last] = nodes[last], nodes[chosen]
	}
	return nodes[:keep], nodes[keep:]
}

func (s *search) valueForMoney(node Node) (value float64) {
	for _, p := range node.Pods {
		value += s.values[p.Shape] * float64(p.Count)
	}
	return value / (float64(s.options[node.InstanceType].price) + epsilon)
}

func (s *search) repack(part packing, free Resources, learned []float64) packing {
	pods := sum(slices.Concat(podsOf(part.nodes), part.unplaced))
	noise := s.random.Float64() * 0.4
	for _, p := range pods {
		s.values[p.Shape] *= math.Exp(noise * s.random.NormFloat64())
	}
	s.sumWeight = s.random.Float64() * 2
	s.setCosts(s.random.Float64() * 2)
	ceiling := pricing.Rate(math.MaxInt64)
	if len(part.unplaced) == 0 {
		ceiling = part.price + pricing.Rate(s.surcharge*float64(len(part.nodes)))
	}
	repacked := s.build(pods, free, ceiling)
	for _, p := range pods {
		s.values[p.Shape] = learned[p.Shape]
	}
	return repacked
}
