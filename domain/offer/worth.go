package offer

import (
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// A plan is expensive if its room is worth under expensiveShare of its price, and it costs over expensiveFactor times the cheapest plan.
const (
	expensiveShare  = 0.8
	expensiveFactor = 4
)

// Worth values CPU and memory at the marginal prices of a NodePool's best plans. With the zero value, nothing has any worth.
type Worth struct {
	// marginal has one entry for each mix of CPU and memory at which other plans become the best.
	marginal []unitPrices
	cheapest pricing.Rate
}

// unitPrices are those of one millicore and one byte.
type unitPrices struct{ cpu, memory float64 }

func (u unitPrices) of(size Size) float64 {
	return u.cpu*float64(size.MilliCPU) + u.memory*float64(size.MemoryBytes)
}

// NewWorth takes the plans with the room that their DaemonSets leave.
//
// The marginal prices are the highest at which no plan's room is worth more than the plan costs.
// At each of them, either two plans are worth exactly their price, or one is and a resource is free.
func NewWorth(plans []SizedPlan) Worth {
	plans = undominatedPlans(plans)
	if len(plans) == 0 {
		return Worth{}
	}
	var candidates []unitPrices
	for i, plan := range plans {
		candidates = append(candidates,
			unitPrices{cpu: float64(plan.Price) / float64(plan.Allocatable.MilliCPU)},
			unitPrices{memory: float64(plan.Price) / float64(plan.Allocatable.MemoryBytes)})
		for _, other := range plans[:i] {
			if prices, exist := pricesOfBoth(plan, other); exist {
				candidates = append(candidates, prices)
			}
		}
	}
	overvaluesAPlan := func(prices unitPrices) bool {
		const rounding = 1e-9
		return slices.ContainsFunc(plans, func(plan SizedPlan) bool { return prices.of(plan.Allocatable) > float64(plan.Price)*(1+rounding) })
	}
	return Worth{marginal: slices.DeleteFunc(candidates, overvaluesAPlan), cheapest: plans[0].Price}
}

// pricesOfBoth returns the prices at which the room of each plan is worth what it costs.
func pricesOfBoth(a, b SizedPlan) (_ unitPrices, exist bool) {
	cpuA := float64(a.Allocatable.MilliCPU)
	cpuB := float64(b.Allocatable.MilliCPU)
	memoryA := float64(a.Allocatable.MemoryBytes)
	memoryB := float64(b.Allocatable.MemoryBytes)
	determinant := cpuA*memoryB - cpuB*memoryA
	if determinant == 0 {
		return unitPrices{}, false
	}
	prices := unitPrices{
		cpu:    (float64(a.Price)*memoryB - float64(b.Price)*memoryA) / determinant,
		memory: (float64(b.Price)*cpuA - float64(a.Price)*cpuB) / determinant,
	}
	return prices, prices.cpu >= 0 && prices.memory >= 0
}

// Of is the least that so much room would cost if parts of servers could be bought.
func (w Worth) Of(size Size) pricing.Rate {
	var most float64
	for _, prices := range w.marginal {
		most = max(most, prices.of(size))
	}
	return pricing.Rate(most)
}

// Share is the worth of some pods as a share of their node's price.
func (w Worth) Share(requests Size, price pricing.Rate) float64 {
	return float64(w.Of(requests)) / float64(max(1, price))
}

// IsExpensive reports whether a plan is worth buying only for pods that the better plans cannot run.
func (w Worth) IsExpensive(plan SizedPlan) bool {
	return len(w.marginal) > 0 && w.Share(plan.Allocatable, plan.Price) < expensiveShare && plan.Price > expensiveFactor*w.cheapest
}
