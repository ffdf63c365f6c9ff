package packing

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

const (
	mib = 1 << 20
	// goodEnough is how much more a small plan may cost for its room than the best buy. It is easier to fill.
	goodEnough = 1.15
)

// BestValue names the plans that no other beats in both room and price, up to
// the size beyond which no kind of workload gets much more for its money.
func BestValue(plans []Plan) []string {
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
		unitPrice := func(p Plan) float64 {
			return float64(p.Price) / min(float64(p.Allocatable.MilliCPU)/1000, float64(p.Allocatable.MemoryBytes)/mib/mibPerCore)
		}
		least := unitPrice(slices.MinFunc(plans, func(a, b Plan) int { return cmp.Compare(unitPrice(a), unitPrice(b)) }))
		ceiling = max(ceiling, plans[slices.IndexFunc(plans, func(p Plan) bool { return unitPrice(p) <= goodEnough*least })].Price)
	}
	var names []string
	for _, p := range plans {
		if p.Price <= ceiling {
			names = append(names, p.Name)
		}
	}
	return names
}
