package offer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

func planOf(cores, gib int64, cents pricing.Rate) offer.SizedPlan {
	return offer.SizedPlan{Allocatable: offer.Size{MilliCPU: cores * 1000, MemoryBytes: gib << 30, Pods: 110}, Price: cents * pricing.Cent}
}

func TestRoomIsWorthWhatTheBestPlansChargeForIt(t *testing.T) {
	// Between the two best plans, a core costs 1 cent and so do 4 GiB.
	worth := offer.NewWorth([]offer.SizedPlan{planOf(4, 8, 6), planOf(4, 16, 8), planOf(1, 1, 3), planOf(12, 24, 30)})

	for name, c := range map[string]struct {
		room  offer.SizedPlan
		cents float64
	}{
		"half of a best plan": {planOf(2, 4, 0), 3},
		"a mix of both":       {planOf(4, 12, 0), 7},
		"CPU alone":           {planOf(4, 0, 0), 6},
		"memory alone":        {planOf(0, 8, 0), 4},
	} {
		assert.InDelta(t, c.cents, float64(worth.Of(c.room.Allocatable))/float64(pricing.Cent), 1e-3, name)
	}
	assert.True(t, worth.IsExpensive(planOf(12, 24, 30)))
	assert.False(t, worth.IsExpensive(planOf(12, 24, 22)), "it is nearly as good as the best")
	assert.False(t, worth.IsExpensive(planOf(1, 1, 12)), "it costs only four times the cheapest")
	assert.False(t, offer.NewWorth(nil).IsExpensive(planOf(1, 1, 100)), "there is nothing to compare with")
}

func TestNoPlanIsWorthMoreThanItsPriceAndOneIsWorthAsMuch(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		plans := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) offer.SizedPlan {
			return planOf(rapid.Int64Range(1, 64).Draw(t, "cores"), rapid.Int64Range(1, 512).Draw(t, "GiB"), pricing.Rate(rapid.Int64Range(1, 200).Draw(t, "cents")))
		}), 1, 12).Draw(t, "plans")
		worth := offer.NewWorth(plans)

		var best float64
		for _, plan := range plans {
			best = max(best, worth.Share(plan.Allocatable, plan.Price))
		}

		assert.InDelta(t, 1, best, 1e-5)
	})
}
