package benchmarks

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// packingPlans is every plan on sale, with the room that the DaemonSets leave.
func packingPlans(t *testing.T, catalog *upcloudtest.Catalog) (plans []offer.SizedPlan) {
	t.Helper()
	for _, o := range testenv.Offers(t, catalog) {
		room := o.Node.Allocatable()
		plans = append(plans, offer.SizedPlan{Price: o.Price, Allocatable: offer.Size{
			MilliCPU: room[capacity.CPU] - 360, MemoryBytes: room[capacity.Memory] - 524*capacity.MiB, Pods: room[capacity.Pods] - 4,
		}})
	}
	return plans
}

// cheapestPacking is exact. It finds the price of every smaller set of the pods
// in turn, as one node or as one node and a set already priced.
func cheapestPacking(workload []shape, plans []offer.SizedPlan) (cents float64) {
	sets := [][]int64{{}}
	for _, s := range workload {
		var longer [][]int64
		for _, set := range sets {
			for count := range s.count + 1 {
				longer = append(longer, append(slices.Clone(set), count))
			}
		}
		sets = longer
	}
	// Sets are in counting order, so the difference of two indexes is the index of their difference.
	cheapest := make([]float64, len(sets))
	var wholeNodes []int
	for i := 1; i < len(sets); i++ {
		cheapest[i] = math.Inf(1)
		for _, node := range wholeNodes {
			if isSubset(sets[node], sets[i]) {
				cheapest[i] = min(cheapest[i], cheapest[node]+cheapest[i-node])
			}
		}
		if alone := oneNode(workload, sets[i], plans); alone < cheapest[i] {
			cheapest[i] = alone
			wholeNodes = append(wholeNodes, i)
		}
	}
	return cheapest[len(sets)-1]
}

func isSubset(part, whole []int64) bool {
	for i := range part {
		if part[i] > whole[i] {
			return false
		}
	}
	return true
}

func oneNode(workload []shape, counts []int64, plans []offer.SizedPlan) (cents float64) {
	var load offer.Size
	for i, s := range workload {
		load.MilliCPU += s.milliCPU * counts[i]
		load.MemoryBytes += s.mib * capacity.MiB * counts[i]
		load.Pods += counts[i]
	}
	cents = math.Inf(1)
	for _, p := range plans {
		if p.Allocatable.Holds(load) {
			cents = min(cents, p.Price.PerHour()*100)
		}
	}
	return cents
}

func TestTheCheapestPackingMixesPlans(t *testing.T) {
	plans := []offer.SizedPlan{{Allocatable: offer.Size{MilliCPU: 1000, Pods: 9}, Price: 2e6}, {Allocatable: offer.Size{MilliCPU: 4000, Pods: 9}, Price: 5e6}}

	assert.InDelta(t, 5+5+2, cheapestPacking([]shape{{3000, 0, 2}, {1000, 0, 3}}, plans), 1e-9)
}
