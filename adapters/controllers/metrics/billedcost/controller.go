// Package billedcost adds each billed hour to the counters of cost and purchases, once.
package billedcost

import (
	"context"
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	// interval is below the usual one of scrapes.
	interval = 10 * time.Second
	// firstScrape is how long a new series stays at zero. Prometheus's increase() does not see a series' first value.
	firstScrape = 35 * time.Second
)

type Controller struct {
	clock     clock.PassiveClock
	client    client.Reader
	catalog   *catalog.Catalog
	ledger    *spending.Ledger
	persister *state.Persister
	meter     ports.Meter

	// published is when each series was first given a zero.
	published map[spend.Series]time.Time
	// unsaved is the charges that the stored Ledger does not show as reported yet.
	unsaved []spend.Charge
}

func NewController(
	clk clock.PassiveClock, kubeClient client.Reader, known *catalog.Catalog, ledger *spending.Ledger,
	persister *state.Persister, meter ports.Meter,
) *Controller {
	return &Controller{
		clock: clk, client: kubeClient, catalog: known, ledger: ledger, persister: persister, meter: meter,
		published: map[spend.Series]time.Time{},
	}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "metrics.billedcost", c)
}

// Reconcile stores an hour as reported before it counts it, so that the next leader does not count it again.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if err := c.copyPrices(ctx); err != nil {
		return reconciler.Result{}, err
	}
	next := reconciler.Result{RequeueAfter: interval}
	currency := c.catalog.Currency()
	if currency == "" {
		return next, nil
	}
	c.unsaved = append(c.unsaved, c.ledger.Report(func(series spend.Series) bool { return c.isScraped(ctx, series, currency) })...)
	if len(c.unsaved) == 0 {
		return next, nil
	}
	if err := c.persister.Save(ctx); err != nil && !errors.Is(err, fault.Denied) {
		return next, nil // The persistence controller logs it.
	}
	for _, charge := range c.unsaved {
		c.add(ctx, charge, currency)
	}
	c.unsaved = nil
	return next, nil
}

// copyPrices corrects the estimates for servers that another controller launched.
func (c *Controller) copyPrices(ctx context.Context) error {
	claims, err := kube.ListNodeClaims(ctx, c.client)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		if member, err := nodeclaim.Member(claim); err == nil {
			c.ledger.SetPrice(member.Server, member.Claim.Pool, nodeclaim.Rate(claim))
		}
	}
	return nil
}

func (c *Controller) isScraped(ctx context.Context, series spend.Series, currency string) bool {
	if _, found := c.published[series]; !found {
		c.published[series] = c.clock.Now()
		c.add(ctx, spend.Charge{Series: series}, currency)
	}
	return c.clock.Since(c.published[series]) >= firstScrape
}

func (c *Controller) add(ctx context.Context, charge spend.Charge, currency string) {
	purchases := lo.Ternary[float64](charge.IsPurchase, 1, 0)
	c.meter.Add(ctx, ports.BilledCost, charge.Cost, map[string]string{"nodepool": charge.Pool, "plan": charge.Plan, "currency": currency})
	c.meter.Add(ctx, ports.Purchases, purchases, map[string]string{"nodepool": charge.Pool, "plan": charge.Plan})
}
