package offer

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Size is what a pod asks for, or what a node has room for. It is stored, so its JSON never changes.
type Size struct {
	MilliCPU    int64 `json:"milliCPU"`
	MemoryBytes int64 `json:"memoryBytes"`
	Pods        int64 `json:"pods"`
}

// Plus returns the sum.
func (s Size) Plus(other Size) Size {
	return Size{s.MilliCPU + other.MilliCPU, s.MemoryBytes + other.MemoryBytes, s.Pods + other.Pods}
}

// Max returns the larger amount of each resource.
func (s Size) Max(other Size) Size {
	return Size{max(s.MilliCPU, other.MilliCPU), max(s.MemoryBytes, other.MemoryBytes), max(s.Pods, other.Pods)}
}

// Min returns the smaller amount of each resource.
func (s Size) Min(other Size) Size {
	return Size{min(s.MilliCPU, other.MilliCPU), min(s.MemoryBytes, other.MemoryBytes), min(s.Pods, other.Pods)}
}

// Times returns so many times each amount, rounded down.
func (s Size) Times(factor float64) Size {
	return Size{int64(float64(s.MilliCPU) * factor), int64(float64(s.MemoryBytes) * factor), int64(float64(s.Pods) * factor)}
}

// Minus returns the difference.
func (s Size) Minus(other Size) Size {
	return Size{s.MilliCPU - other.MilliCPU, s.MemoryBytes - other.MemoryBytes, s.Pods - other.Pods}
}

// Holds reports whether other fits within s.
func (s Size) Holds(other Size) bool {
	return other.MilliCPU <= s.MilliCPU && other.MemoryBytes <= s.MemoryBytes && other.Pods <= s.Pods
}

// SizedPlan is a plan with its allocatable resources and its price.
type SizedPlan struct {
	Name        string
	Allocatable Size
	Price       pricing.Rate
}

// undominatedPlans returns the plans that no other beats in both room and price, cheapest first.
func undominatedPlans(plans []SizedPlan) (kept []SizedPlan) {
	sorted := slices.SortedFunc(slices.Values(plans), func(a, b SizedPlan) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(b.Allocatable.MilliCPU, a.Allocatable.MilliCPU),
			cmp.Compare(b.Allocatable.MemoryBytes, a.Allocatable.MemoryBytes), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range sorted {
		dominates := func(cheaper SizedPlan) bool { return cheaper.Allocatable.Holds(p.Allocatable) }
		if p.Allocatable.Holds(Size{1, 1, 1}) && !slices.ContainsFunc(kept, dominates) {
			kept = append(kept, p)
		}
	}
	return kept
}

const (
	mib = 1 << 20
	// goodEnough is how much more a small plan may cost for its room than the best buy. It is easier to fill.
	goodEnough = 1.15
)

// BestValue names the plans that no other beats in both room and price, up to
// the size beyond which no kind of workload gets much more for its money.
func BestValue(plans []SizedPlan) []string {
	// About what the DaemonSets of a new cluster take.
	daemons := Size{MilliCPU: 200, MemoryBytes: 300 * mib}
	plans = slices.Clone(plans)
	for i := range plans {
		plans[i].Allocatable = plans[i].Allocatable.Minus(daemons)
	}
	plans = undominatedPlans(plans)
	if len(plans) == 0 {
		return nil
	}
	var ceiling pricing.Rate
	// Workloads that are heavy on CPU, balanced, and heavy on memory.
	for _, mibPerCore := range []float64{1024, 3072, 16384} {
		unitPrice := func(p SizedPlan) float64 {
			return float64(p.Price) / min(float64(p.Allocatable.MilliCPU)/1000, float64(p.Allocatable.MemoryBytes)/mib/mibPerCore)
		}
		least := unitPrice(slices.MinFunc(plans, func(a, b SizedPlan) int { return cmp.Compare(unitPrice(a), unitPrice(b)) }))
		ceiling = max(ceiling, plans[slices.IndexFunc(plans, func(p SizedPlan) bool { return unitPrice(p) <= goodEnough*least })].Price)
	}
	var names []string
	for _, p := range plans {
		if p.Price <= ceiling {
			names = append(names, p.Name)
		}
	}
	return names
}
