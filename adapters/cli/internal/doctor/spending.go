package doctor

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// checkPoolSpending reports a NodePool that is paused, or that a spend limit leaves no room for its cheapest plan.
func (c *checker) checkPoolSpending(in *objects, pool *karpv1.NodePool, cheapest offer.Offer) {
	check := "pool " + pool.Name
	if pause := in.spending.Breaker.PauseIn(pool.Name); pause.Reason != "" {
		c.Fail(check, pause.Message, pause.Fix())
	}
	limits, err := nodepool.SpendLimits(pool, in.spending.Ledger.ClusterLimit())
	if err != nil {
		c.Add(advice.Failed, check, advice.Of(err))
		return
	}
	shortfall, lacking := in.spending.Ledger.Levels(limits).Lacks(cheapest.Quote.Total())
	if !lacking {
		return
	}
	detail := "its cheapest plan, " + offer.OverSpendLimit(&cheapest, shortfall, c.Catalog.Currency()).Message
	if shortfall.Needed > shortfall.Limit {
		c.Fail(check, detail, "raise "+shortfall.Name())
	} else {
		c.Warn(check, detail, "wait, or raise "+shortfall.Name())
	}
}

// checkOptIn reports nothing unless rebalancing older nodes would save something.
func (c *checker) checkOptIn(ctx context.Context) {
	optIn, err := preview.FindOptIn(ctx, c.Config.Config)
	if err != nil {
		c.Skip("rebalancing", err.Error(), "")
	} else if optIn != nil {
		c.Warn("rebalancing", optIn.Saving(), "run `"+optIn.Command()+"`; the value false ends this warning and all rebalancing")
	}
}
