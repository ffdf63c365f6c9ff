package packing

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// limit is a bound that the search must respect.
type limit struct {
	bound int
	most  int64
}

// option is an instance type as the search sees it.
type option struct {
	price pricing.Rate
	// available is what the DaemonSets leave.
	available Resources
	// uses has an entry for each limit.
	uses Resources
	// takes says, for each shape, whether one of its pods may run on this type and fits.
	takes []bool
}

func newOptions(problem Problem, limits []limit) []option {
	options := make([]option, len(problem.InstanceTypes))
	for i, instanceType := range problem.InstanceTypes {
		o := option{price: instanceType.Price, available: slices.Clone(instanceType.Allocatable), takes: make([]bool, len(problem.Shapes))}
		o.available.add(instanceType.Overhead, -1)
		for _, l := range limits {
			o.uses = append(o.uses, instanceType.Uses[l.bound])
		}
		for j, shape := range problem.Shapes {
			o.takes[j] = (shape.Allowed == nil || shape.Allowed[i]) && o.available.holds(shape.Requests)
		}
		options[i] = o
	}
	return options
}

// undominated returns the indexes of the options that no other can replace, cheapest first.
func undominated(options []option) (kept []int) {
	order := make([]int, len(options))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(options[a].price, options[b].price), slices.Compare(options[b].available, options[a].available))
	})
	for _, i := range order {
		replaceable := slices.ContainsFunc(kept, func(cheaper int) bool { return options[cheaper].canReplace(options[i]) })
		if !replaceable && slices.Contains(options[i].takes, true) {
			kept = append(kept, i)
		}
	}
	return kept
}

func (o option) canReplace(other option) bool {
	if !o.available.holds(other.available) || !other.uses.holds(o.uses) {
		return false
	}
	for shape, taken := range other.takes {
		if taken && !o.takes[shape] {
			return false
		}
	}
	return true
}

// cheapestHolding returns the option with the lowest cost that holds the pods and is within the free amounts.
func (s *search) cheapestHolding(pods []Pods, free Resources) (best int, found bool) {
	requests := make(Resources, s.resources)
	for _, p := range pods {
		requests.add(s.shapes[p.Shape].Requests, p.Count)
	}
	s.work += len(pods) + len(s.useful)
	for _, i := range s.useful {
		o := &s.options[i]
		if found && s.costs[i] >= s.costs[best] || !o.available.holds(requests) || !free.holds(o.uses) {
			continue
		}
		if !slices.ContainsFunc(pods, func(p Pods) bool { return !o.takes[p.Shape] }) {
			best = i
			found = true
		}
	}
	return best, found
}
