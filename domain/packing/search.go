package packing

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// The search stops after this many steps, for each pod and within these limits. A step is one shape or option looked at.
	workPerPod = 4_000
	leastWork  = 3_000_000
	mostWork   = 40_000_000
	mostPasses = 60
	// epsilon keeps divisions defined for instance types that are free and pods that request nothing.
	epsilon = 1e-9
)

// search is one attempt at a problem, with the limits that are known to bind.
type search struct {
	shapes       []Shape
	resources    int
	options      []option
	useful       []int
	combinations combinations
	limits       Resources

	// values holds what a pod of each shape is thought to cost. Pods that end up on wasteful nodes gain value, and are placed earlier.
	values []float64
	// penalties holds a price for one unit of each limit, which steers the search within it.
	penalties []float64
	// reached says which limits have kept the search from the option that it wanted.
	reached []bool
	// costs holds the price of each option, with the penalties and the surcharge.
	costs []float64
	// surcharge is added to the price of each node while the search looks for fewer nodes.
	surcharge float64
	// sumWeight decides how much a pod's other resources count, besides the one that it takes the largest share of.
	sumWeight float64

	found   frontier
	random  *rand.Rand
	work    int
	scratch scratch
}

// scratch is memory that is reused between steps. taken and waiting are all zero between uses.
type scratch struct {
	room                       Resources
	perUnit                    []float64
	taken, waiting, candidates []int
}

func newSearch(problem Problem, limits []limit) *search {
	shapes := len(problem.Shapes)
	s := &search{
		shapes: problem.Shapes, options: newOptions(problem, limits), combinations: newCombinations(problem),
		values: make([]float64, shapes), penalties: make([]float64, len(limits)), costs: make([]float64, len(problem.InstanceTypes)),
		reached: make([]bool, len(limits)),
		random:  rand.New(rand.NewPCG(1, 1)), //nolint:gosec // The seed is fixed so that the solution is.
	}
	s.useful = undominated(s.options)
	if shapes > 0 {
		s.resources = len(problem.Shapes[0].Requests)
	}
	for _, l := range limits {
		s.limits = append(s.limits, l.most)
	}
	s.scratch = scratch{
		room: make(Resources, s.resources), perUnit: make([]float64, s.resources),
		taken: make([]int, shapes), waiting: make([]int, shapes), candidates: make([]int, shapes),
	}
	return s
}

// sketch builds one packing, which shows roughly what the solution will use.
func (s *search) sketch() []Node {
	placeable, _ := s.partition()
	s.setCosts(1)
	s.guessValues()
	return s.build(placeable, s.limits, math.MaxInt64).nodes
}

func (s *search) run(initial []Node) Solution {
	placeable, unplaceable := s.partition()
	start := s.newPacking(initial, without(placeable, initial))
	s.found.add(start)
	if pods := countPods(placeable); pods > 0 {
		budget := min(max(pods*workPerPod, leastWork), mostWork)
		s.setCosts(1)
		s.guessValues()
		s.buildRepeatedly(placeable, budget*4/10)
		s.improve(s.found.cheapest(), budget*5/10)

		// With this surcharge, halving the number of nodes is worth the whole margin.
		cheapest := s.found.cheapest()
		s.surcharge = 2 * fewerNodesMargin * float64(cheapest.price) / float64(max(1, len(cheapest.nodes)))
		s.setCosts(1)
		s.found.add(s.build(placeable, s.limits, math.MaxInt64))
		s.improve(cheapest, budget/10)
	}
	chosen := s.found.fewestNodes(start)
	return Solution{Nodes: chosen.nodes, Price: chosen.price, Unplaced: slices.Concat(chosen.unplaced, unplaceable)}
}

// partition sets apart the pods that no node could hold even alone.
func (s *search) partition() (placeable, unplaceable []Pods) {
	for i, shape := range s.shapes {
		if shape.Count == 0 {
			continue
		}
		alone := []Pods{{i, 1}}
		if _, fits := s.cheapestHolding(alone, s.limits); fits && s.mayShareNode(alone) {
			placeable = append(placeable, Pods{i, shape.Count})
		} else {
			unplaceable = append(unplaceable, Pods{i, shape.Count})
		}
	}
	return placeable, unplaceable
}

func (s *search) setCosts(penaltyFactor float64) {
	for _, i := range s.useful {
		s.costs[i] = float64(s.options[i].price) + s.surcharge + epsilon
		for l, used := range s.options[i].uses {
			s.costs[i] += penaltyFactor * s.penalties[l] * float64(used)
		}
	}
}

// guessValues gives each shape the cost of one pod on a node that is full of its own kind.
func (s *search) guessValues() {
	for shape := range s.shapes {
		s.values[shape] = math.MaxFloat32
		for _, i := range s.useful {
			if o := s.options[i]; o.takes[shape] {
				s.values[shape] = min(s.values[shape], s.costs[i]/float64(o.available.times(s.shapes[shape].Requests, math.MaxInt32)))
			}
		}
	}
}

// buildRepeatedly learns the values and the penalties from each packing that it builds.
func (s *search) buildRepeatedly(pods []Pods, budget int) {
	end := s.work + budget
	for pass := 0; pass < mostPasses && s.work < end; pass++ {
		s.sumWeight = s.random.Float64() * 2
		built := s.build(pods, s.limits, math.MaxInt64)
		s.found.add(built)
		s.correctValues(built)
		s.correctPenalties(built)
	}
}

// correctValues moves each shape's value towards its pods' share of what their nodes cost.
func (s *search) correctValues(built packing) {
	paid := make(map[int]float64)
	placed := make(map[int]int)
	for _, node := range built.nodes {
		var value float64
		for _, p := range node.Pods {
			value += s.values[p.Shape] * float64(p.Count)
		}
		for _, p := range node.Pods {
			paid[p.Shape] += s.costs[node.InstanceType] * s.values[p.Shape] * float64(p.Count) / value
			placed[p.Shape] += p.Count
		}
	}
	for shape, count := range placed {
		s.values[shape] = (s.values[shape] + paid[shape]/float64(count)) / 2
	}
}

// correctPenalties raises the penalty of each limit that was reached, and lowers the others.
func (s *search) correctPenalties(built packing) {
	defer clear(s.reached)
	for l, most := range s.limits {
		if s.reached[l] {
			// The first step makes the whole limit cost a twentieth of the packing.
			s.penalties[l] = max(s.penalties[l]*1.6, float64(built.price)/20/float64(most+1))
		} else {
			s.penalties[l] *= 0.85
		}
	}
	s.setCosts(1)
}

func (s *search) freeAfter(nodes []Node) Resources {
	free := slices.Clone(s.limits)
	for _, node := range nodes {
		free.add(s.options[node.InstanceType].uses, -1)
	}
	return free
}
