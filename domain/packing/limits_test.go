package packing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

func TestHeadroomNamesTheFirstLimitThatANodeWouldExceed(t *testing.T) {
	headroom := append(
		packing.Headroom{{Bound: packing.Bound{Free: 4000}, Kind: packing.PoolLimit, Pool: "ci", Resource: "cpu", Name: "the limit of ci"}},
		packing.AccountHeadroom(quota.Levels{{Limit: quota.Cores, Allowed: 10, Used: 2}}, 29, 30)...)
	node := func(pool string, cores int) packing.Usage {
		return packing.Usage{Pool: pool, Quota: quota.Amounts{quota.Cores: cores}, Capacity: map[string]int64{"cpu": int64(1000 * cores)}}
	}
	lacks := func(usage packing.Usage) string {
		limit, _ := headroom.Lacks(usage)
		return limit.Name
	}

	assert.Empty(t, lacks(node("ci", 4)))
	assert.Equal(t, "the limit of ci", lacks(node("ci", 5)))
	assert.Empty(t, lacks(node("web", 8)), "another NodePool's limit does not apply")
	assert.Equal(t, "the account's quota of cores", lacks(node("web", 9)))
	headroom.Take(node("web", 1))
	assert.Equal(t, "the 30 nodes that the control plane's plan supports", lacks(node("web", 1)))
}

// Quota is checked again at launch, and a NodePool's limit is not.
func TestOnlyANodePoolsLimitCountsTheLargestFallback(t *testing.T) {
	headroom := packing.Headroom{
		{Bound: packing.Bound{Free: 10}, Kind: packing.PoolLimit, Resource: "cpu"},
		{Bound: packing.Bound{Free: 10}, Kind: packing.Quota, Resource: string(quota.Cores)},
	}
	node := func(cores int) packing.Usage {
		return packing.Usage{Quota: quota.Amounts{quota.Cores: cores}, Capacity: map[string]int64{"cpu": int64(cores)}}
	}

	headroom.Take(node(2), node(4))

	assert.Equal(t, []int64{6, 8}, []int64{headroom[0].Free, headroom[1].Free})
	assert.True(t, headroom.AllowsFallback(node(2), node(5), 2))
	assert.False(t, headroom.AllowsFallback(node(2), node(6), 2))
}

func TestRoomForExpectedPodsStaysWithinEveryLimit(t *testing.T) {
	headroom := packing.Headroom{{Bound: packing.Bound{Free: 12}, Kind: packing.SpendLimit}}
	costing := func(price pricing.Rate) packing.Usage { return packing.Usage{Price: price} }

	assert.True(t, headroom.IsAmpleFor(costing(3)))
	assert.False(t, headroom.IsAmpleFor(costing(4)))
	assert.True(t, headroom.AllowsExchange(costing(5), costing(8)))
	assert.False(t, headroom.AllowsExchange(costing(5), costing(9)))
	headroom.Exchange(costing(5), costing(15))
	assert.Equal(t, int64(2), headroom[0].Free)
}
