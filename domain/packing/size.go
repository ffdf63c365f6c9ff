package packing

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Size is what a pod asks for, or what a node has room for.
type Size struct{ MilliCPU, MemoryBytes, Pods int64 }

// Minus returns the difference.
func (s Size) Minus(other Size) Size {
	return Size{s.MilliCPU - other.MilliCPU, s.MemoryBytes - other.MemoryBytes, s.Pods - other.Pods}
}

// Holds reports whether other fits within s.
func (s Size) Holds(other Size) bool {
	return other.MilliCPU <= s.MilliCPU && other.MemoryBytes <= s.MemoryBytes && other.Pods <= s.Pods
}

// Plan is a plan as packing sees it.
type Plan struct {
	Name        string
	Allocatable Size
	Price       pricing.Rate
}

// undominatedPlans returns the plans that no other beats in both room and price, cheapest first.
func undominatedPlans(plans []Plan) []Plan {
	sorted := slices.SortedFunc(slices.Values(plans), func(a, b Plan) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(b.Allocatable.MilliCPU, a.Allocatable.MilliCPU),
			cmp.Compare(b.Allocatable.MemoryBytes, a.Allocatable.MemoryBytes), cmp.Compare(a.Name, b.Name))
	})
	var worthy []Plan
	for _, p := range sorted {
		if p.Allocatable.Holds(Size{1, 1, 1}) && !slices.ContainsFunc(worthy, func(cheaper Plan) bool { return cheaper.Allocatable.Holds(p.Allocatable) }) {
			worthy = append(worthy, p)
		}
	}
	return worthy
}
