package load

import (
	"math"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

const (
	// maxPriceFactor bounds the price of a larger plan, compared with the plan that the waiting pods need.
	maxPriceFactor = 5
	// mostConfidence is the most that an expected pod counts, compared with one that waits.
	mostConfidence = 0.9
	// confidenceBatches is how many batches in a period give about two thirds of that.
	confidenceBatches = 5
	// spareLookAhead is the part of a period for whose arrivals a spare node is bought.
	spareLookAhead = 0.25
)

// Expectation is the pods that will probably follow a batch.
type Expectation struct {
	recent Recent
	// most bounds what they request together.
	most offer.Size
}

// After takes what the pods of a batch request together. More pods are expected only if the load has recently been higher
// than they make it, or has been rising. Pods that have always come one at a time get no room for a second.
func (r Recent) After(waiting offer.Size) Expectation {
	most := r.BelowHigh.Minus(waiting).Max(r.AboveLow).Times(swingFactor)
	most.Pods = int64(r.Pods)
	return Expectation{r, most}
}

// Sizing is a plan for a new node, and the expected pods that it has room for.
type Sizing struct {
	Plan     offer.SizedPlan
	Expected offer.Size
}

// Size chooses the plan that gives the most worth for its price, for the pods that wait and for those to come.
// needed is the cheapest plan that holds the waiting pods, and larger holds the others that do. It reports false if needed is the best.
func (e Expectation) Size(waiting offer.Size, needed offer.SizedPlan, larger []offer.SizedPlan, worth offer.Worth) (best Sizing, isLarger bool) {
	affordable := slices.DeleteFunc(slices.Clone(larger), func(plan offer.SizedPlan) bool { return plan.Price > maxPriceFactor*needed.Price })
	best = e.bestOf(slices.Concat([]offer.SizedPlan{needed}, affordable), waiting, worth)
	return best, best.Plan != needed
}

// bestOf returns the first of the best plans.
func (e Expectation) bestOf(plans []offer.SizedPlan, waiting offer.Size, worth offer.Worth) (best Sizing) {
	confidence := mostConfidence * (1 - math.Exp(-float64(e.recent.Batches)/confidenceBatches))
	certain := float64(worth.Of(waiting))
	most := -1.0
	for _, plan := range plans {
		expected := e.Fill(plan.Allocatable.Minus(waiting))
		possible := float64(worth.Of(waiting.Plus(expected))) - certain
		if worthForPrice := (certain + confidence*possible) / float64(plan.Price); worthForPrice > most {
			best = Sizing{plan, expected}
			most = worthForPrice
		}
	}
	return best
}

// Fill returns what fits in some room, of copies of the latest arrivals.
func (e Expectation) Fill(room offer.Size) (filled offer.Size) {
	room = room.Min(e.most)
	for hasGrown := true; hasGrown; {
		hasGrown = false
		for _, pod := range slices.Backward(e.recent.Latest) {
			if room.Holds(filled.Plus(pod.Requests)) {
				filled = filled.Plus(pod.Requests)
				hasGrown = true
			}
		}
	}
	return filled
}

// SpareNode chooses a plan for one more node, if pods arrive so fast that they would soon fill it besides the free room.
// That is only for pods that cannot be moved. They will end by themselves, so a node too many causes no eviction.
func (e Expectation) SpareNode(free offer.Size, plans []offer.SizedPlan, worth offer.Worth) (_ Sizing, isWanted bool) {
	latest := e.recent.Latest
	if !e.recent.IsChanging() || len(plans) == 0 || slices.ContainsFunc(latest, func(pod Pod) bool { return !pod.IsUnmovable }) {
		return Sizing{}, false
	}
	var sum offer.Size
	for _, pod := range latest {
		sum = sum.Plus(pod.Requests)
	}
	// One large batch says nothing about the rate.
	pods := float64(e.recent.Pods-e.recent.LargestBatch) * spareLookAhead
	soon := sum.Times(pods / float64(max(1, len(latest)))).Min(e.most)
	best := e.bestOf(plans, offer.Size{}, worth)
	return best, best.Expected.Pods > 0 && worth.Of(soon.Minus(free).Max(offer.Size{})) >= best.Plan.Price
}
