package packing

import (
	"math"
	"slices"
)

// filling is the pods that one node of an option would take, and the sum of their values.
type filling struct {
	pods  []Pods
	value float64
}

// fill chooses pods for one node. At each step it takes the shape with the most value for its share of the room that is left.
// waiting holds the number of pods of each shape, and shapes lists those that have any.
func (s *search) fill(o *option, shapes, waiting []int) (filled filling) {
	s.scratch.room = append(s.scratch.room[:0], o.available...)
	room := s.scratch.room
	taken := s.scratch.taken
	allowed := s.combinations
	candidates := s.scratch.candidates[:0]
	for _, shape := range shapes {
		if waiting[shape] > 0 && o.takes[shape] {
			candidates = append(candidates, shape)
		}
	}
	for {
		var best int
		best, candidates = s.densest(candidates, room)
		if len(candidates) == 0 {
			break
		}
		shape := candidates[best]
		most := waiting[shape] - taken[shape]
		if s.shapes[shape].Constrained {
			most = min(most, allowed.most(shape)-taken[shape])
		}
		// Taking only part of what fits lets other shapes use the resources that this one leaves.
		count := min(most, 1+room.times(s.shapes[shape].Requests, math.MaxInt32)/4)
		if count == most {
			candidates = slices.Delete(candidates, best, best+1)
		}
		if count == 0 {
			continue
		}
		if taken[shape] == 0 {
			filled.pods = append(filled.pods, Pods{Shape: shape})
		}
		taken[shape] += count
		room.add(s.shapes[shape].Requests, -count)
		if s.shapes[shape].Constrained {
			allowed = allowed.with(Pods{shape, taken[shape]})
		}
	}
	for i, p := range filled.pods {
		filled.pods[i].Count = taken[p.Shape]
		filled.value += s.values[p.Shape] * float64(taken[p.Shape])
		taken[p.Shape] = 0
	}
	return filled
}

// densest returns the candidates that still fit, and the position of the best among them. It reuses the slice.
func (s *search) densest(candidates []int, room Resources) (best int, fitting []int) {
	s.work += len(candidates) + 4
	perUnit := s.scratch.perUnit
	for i, amount := range room {
		perUnit[i] = 1 / float64(amount+1)
	}
	fitting = candidates[:0]
	bestDensity := -1.0
	for _, shape := range candidates {
		requests := s.shapes[shape].Requests
		if !room.holds(requests) {
			continue
		}
		var sum, largest float64
		for i, amount := range requests {
			share := float64(amount) * perUnit[i]
			sum += share
			if share > largest {
				largest = share
			}
		}
		if density := s.values[shape] / (largest + s.sumWeight*sum + epsilon); density > bestDensity {
			bestDensity = density
			best = len(fitting)
		}
		fitting = append(fitting, shape)
	}
	return best, fitting
}

// combinations holds, for each allowed combination, the number of pods of each constrained shape.
type combinations [][]int

func newCombinations(problem Problem) (all combinations) {
	for _, pods := range problem.Combinations {
		counts := make([]int, len(problem.Shapes))
		for _, p := range pods {
			counts[p.Shape] += p.Count
		}
		all = append(all, counts)
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}

// most is the largest number of pods of a shape that any combination has.
func (c combinations) most(shape int) (most int) {
	for _, counts := range c {
		most = max(most, counts[shape])
	}
	return most
}

// with returns the combinations that have at least these pods.
func (c combinations) with(pods Pods) (left combinations) {
	for _, counts := range c {
		if counts[pods.Shape] >= pods.Count {
			left = append(left, counts)
		}
	}
	return left
}

func (s *search) mayShareNode(pods []Pods) bool {
	left := s.combinations
	for _, p := range pods {
		if !s.shapes[p.Shape].Constrained {
			continue
		}
		left = left.with(p)
		if len(left) == 0 {
			return false
		}
	}
	return true
}
