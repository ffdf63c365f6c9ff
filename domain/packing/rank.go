package packing

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Rank orders the pods that want the same room. The highest gets it.
type Rank int64

// RankOf puts a pod that has lost its node above every pod that has not run yet. Otherwise the priority decides.
func RankOf(priority int32, isDisplaced bool) Rank {
	if isDisplaced {
		return Rank(priority) + math.MaxUint32 + 1
	}
	return Rank(priority)
}

// Shortage counts, for each rank, the pods that get no node. It has no entry of zero.
type Shortage map[Rank]int

// Compare is negative if s is the smaller shortage. The highest rank at which the two differ decides.
func (s Shortage) Compare(other Shortage) (order int) {
	var highest Rank = math.MinInt64
	for _, ranks := range []Shortage{s, other} {
		for rank := range ranks {
			if s[rank] != other[rank] && rank > highest {
				highest = rank
				order = cmp.Compare(s[rank], other[rank])
			}
		}
	}
	return order
}

func shortageOf(shapes []Shape, unplaced []Pods) Shortage {
	if len(unplaced) == 0 {
		return nil
	}
	shortage := Shortage{}
	for _, pods := range unplaced {
		shortage[shapes[pods.Shape].Rank] += pods.Count
	}
	return shortage
}

// putHigherRanksFirst takes nodes away from lower ranks, wherever that places more pods of a higher one.
// The search compares packings by rank, but it builds them for price, and so may never try such a packing.
func putHigherRanksFirst(problem Problem, solution Solution) Solution {
	ranks := map[Rank]bool{}
	for _, shape := range problem.Shapes {
		ranks[shape.Rank] = true
	}
	for _, rank := range slices.Backward(slices.Sorted(maps.Keys(ranks))) {
		isLower := func(pods Pods) bool { return problem.Shapes[pods.Shape].Rank < rank }
		shortage := shortageOf(problem.Shapes, slices.DeleteFunc(slices.Clone(solution.Unplaced), isLower))
		if shortage[rank] == 0 || !slices.ContainsFunc(podsOf(solution.Nodes), isLower) {
			continue
		}
		higher := solveAllRanks(problem.from(rank, solution.Nodes))
		if shortageOf(problem.Shapes, higher.Unplaced).Compare(shortage) < 0 {
			problem.Initial = higher.Nodes
			solution = solveAllRanks(problem)
		}
	}
	return solution
}

// from returns the problem without the pods below a rank. It begins with what is left of these nodes.
func (p Problem) from(lowest Rank, nodes []Node) Problem {
	p.Shapes = slices.Clone(p.Shapes)
	for i, shape := range p.Shapes {
		if shape.Rank < lowest {
			p.Shapes[i].Count = 0
		}
	}
	p.Initial = nil
	for _, node := range nodes {
		node.Pods = slices.DeleteFunc(slices.Clone(node.Pods), func(pods Pods) bool { return p.Shapes[pods.Shape].Rank < lowest })
		if len(node.Pods) > 0 {
			p.Initial = append(p.Initial, node)
		}
	}
	return p
}
