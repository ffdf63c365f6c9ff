package validate

import (
	"fmt"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// checkSpendLimit takes the NodePool's plans, cheapest first. They are empty if they are not known.
func (c checker) checkSpendLimit(pool Pool, listings []simulation.Listing) {
	limits, err := nodepool.SpendLimits(pool.NodePool, spend.Limit{})
	if err != nil {
		c.report(manifest.Error, pool.Source, nodepool.SpendLimitField, advice.Of(err))
		return
	}
	if rate, isSet := limits.Pool.Rate(); isSet && len(listings) > 0 && rate < listings[0].Quote.Total() {
		c.warn(pool.Source, nodepool.SpendLimitField, fmt.Sprintf("it allows no node: the cheapest plan, %s, costs %s",
			listings[0].Plan.Name, listings[0].Quote.Total().Format(c.prices.Currency())), "raise it")
	}
}

// hasSpendLimit reports whether the NodePool's annotation or UPCLOUD_SPEND_LIMIT bounds its cost.
func (c checker) hasSpendLimit(pool Pool) bool {
	limits, err := nodepool.SpendLimits(pool.NodePool, c.prices.SpendLimit)
	return err != nil || limits.Any()
}
