package estimate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// overSpendLimits describes each limit that the nodes together would exceed. The NodePools' annotations have been checked.
func overSpendLimits(nodes []*simulation.PlannedNode, pools []validate.Pool, cluster spend.Limit, currency string) (exceeded []string) {
	ofPool := map[string]pricing.Rate{}
	for _, node := range nodes {
		ofPool[node.Pool] += node.Quote.Total()
	}
	check := func(pool string, limit spend.Limit, needed pricing.Rate) {
		if rate, isSet := limit.Rate(); isSet && needed > rate {
			exceeded = append(exceeded, fmt.Sprintf("the nodes cost %s, and %s is %s, so some pods would wait",
				needed.Format(currency), spend.Level{Pool: pool}.Name(), rate.Format(currency)))
		}
	}
	check("", cluster, lo.Sum(lo.Values(ofPool)))
	// Of two NodePools with one name, the last is used.
	limits := map[string]spend.Limits{}
	for _, pool := range pools {
		limits[pool.Name], _ = nodepool.SpendLimits(pool.NodePool, spend.Limit{})
	}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		check(name, limits[name].Pool, ofPool[name])
	}
	return exceeded
}
