package packing

import "slices"

// fewerNodesMargin is how much more a packing with fewer nodes may cost. Each node is one more to start, patch and pay a DaemonSet on.
const fewerNodesMargin = 0.02

// Solve places as many pods as the bounds allow, the highest rank first, at the lowest price that it finds.
// The same problem always has the same solution.
func Solve(problem Problem) Solution { return putHigherRanksFirst(problem, solveAllRanks(problem)) }

func solveAllRanks(problem Problem) Solution {
	free := make([]int64, len(problem.Bounds))
	for i, bound := range problem.Bounds {
		free[i] = max(0, bound.Free)
	}
	initial := withinLimits(problem, problem.Initial, free)
	initialUse := use(problem, initial)
	preferred := slices.Clone(free)
	for i, bound := range problem.Bounds {
		if bound.Preferred > 0 {
			preferred[i] = min(free[i], max(bound.Preferred, initialUse[i]))
		}
	}

	solution := solveWithin(problem, initial, preferred)
	if len(solution.Unplaced) == 0 || slices.Equal(preferred, free) {
		return solution
	}
	larger := solveWithin(problem, solution.Nodes, free)
	if shortageOf(problem.Shapes, larger.Unplaced).Compare(shortageOf(problem.Shapes, solution.Unplaced)) < 0 {
		return larger
	}
	return solution
}

// solveWithin ignores each bound until a solution exceeds it. Few ever bind, and the search is faster without them.
func solveWithin(problem Problem, initial []Node, limits []int64) Solution {
	exceededBy := func(nodes []Node) (exceeded []limit) {
		for i, used := range use(problem, nodes) {
			if used > limits[i] {
				exceeded = append(exceeded, limit{bound: i, most: limits[i]})
			}
		}
		return exceeded
	}
	binding := exceededBy(newSearch(problem, nil).sketch())
	for {
		solution := newSearch(problem, binding).run(initial)
		exceeded := exceededBy(solution.Nodes)
		if len(exceeded) == 0 {
			return solution
		}
		binding = append(binding, exceeded...)
	}
}

// use returns how much the nodes use of each bound.
func use(problem Problem, nodes []Node) []int64 {
	used := make([]int64, len(problem.Bounds))
	for _, node := range nodes {
		for i := range used {
			used[i] += problem.InstanceTypes[node.InstanceType].Uses[i]
		}
	}
	return used
}

// withinLimits leaves out each node that would exceed a limit, or does not hold its pods.
func withinLimits(problem Problem, nodes []Node, limits []int64) (kept []Node) {
	free := Resources(slices.Clone(limits))
	for _, node := range nodes {
		if uses := problem.InstanceTypes[node.InstanceType].Uses[:len(limits)]; free.holds(uses) && problem.Holds(node) {
			free.add(uses, -1)
			kept = append(kept, node)
		}
	}
	return kept
}

func (r Resources) holds(other Resources) bool {
	for i, amount := range other {
		if amount > r[i] {
			return false
		}
	}
	return true
}

func (r Resources) add(other Resources, times int) {
	for i, amount := range other {
		r[i] += amount * int64(times)
	}
}

// times is how often other fits within r, up to most.
func (r Resources) times(other Resources, most int) int {
	for i, amount := range other {
		if amount > 0 {
			most = int(min(int64(most), r[i]/amount))
		}
	}
	return most
}
