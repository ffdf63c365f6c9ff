// Package spending keeps account of what the cluster's servers are billed, and stops launches
// that would exceed a spend limit or repeat a wasted purchase.
package spending

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// LedgerConfig is what a Ledger needs. A Ledger that is only read needs none of it.
type LedgerConfig struct {
	// Period defaults to an hour.
	Period billing.Period
	// Limit is the cluster's.
	Limit spend.Limit
	// Catalog prices the servers that this controller did not launch.
	Catalog *catalog.Catalog
	// Save stores the Ledger where a restart finds it.
	Save func(context.Context) error
}

// Ledger is spend.Ledger, safe for concurrent use.
type Ledger struct {
	config LedgerConfig

	mu     sync.Mutex
	ledger spend.Ledger
}

// NewLedger returns a Ledger with no servers.
func NewLedger(config LedgerConfig) *Ledger {
	// UpCloud gives a server's creation time in whole seconds.
	since := time.Now().Truncate(time.Second)
	return &Ledger{config: config, ledger: spend.Ledger{Period: cmp.Or(config.Period, billing.Hour), Since: since}}
}

// ClusterLimit is the limit that applies to every NodePool.
func (l *Ledger) ClusterLimit() spend.Limit { return l.config.Limit }

// Levels returns the use of the limits, with no I/O.
func (l *Ledger) Levels(limits spend.Limits) spend.Levels {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.Levels(limits, time.Now())
}

// CheckAll decides on launches that are made together, and changes nothing. It returns the first refusal, if there is one.
func (l *Ledger) CheckAll(launches []spend.Launch) (_ spend.Shortfall, refused bool) {
	l.mu.Lock()
	trial := l.ledger.Clone()
	l.mu.Unlock()
	for i, launch := range launches {
		launch.ClaimUID = fmt.Sprint("trial-", i)
		if admission := trial.Reserve(launch, time.Now()); admission.Decision == spend.MustWait {
			return admission.Shortfall, true
		}
	}
	return spend.Shortfall{}, false
}

// Reserve decides on a launch and, unless it must wait, counts it. Call Cancel if it then makes no server.
// Under a limit, the reservation is stored first: after a crash, the server may not be listed yet.
func (l *Ledger) Reserve(ctx context.Context, launch spend.Launch) (spend.Admission, error) {
	l.mu.Lock()
	admission := l.ledger.Reserve(launch, time.Now())
	l.mu.Unlock()
	if admission.Decision == spend.MustWait || !launch.Limits.Any() || l.config.Save == nil {
		return admission, nil
	}
	if err := l.config.Save(ctx); err != nil {
		l.Cancel(launch.ClaimUID)
		return admission, fmt.Errorf("a spend limit is set, and the purchase cannot be recorded: %w", err)
	}
	return admission, nil
}

// Cancel removes the reservation of a launch that made no server.
func (l *Ledger) Cancel(claimUID string) {
	l.change(func(ledger *spend.Ledger) { ledger.Cancel(claimUID) })
}

// Failed records that a server is removed after a fault. A later launch may count as its replacement.
func (l *Ledger) Failed(id server.ID) {
	l.change(func(ledger *spend.Ledger) { ledger.Failed(id) })
}

// SetPrice records the exact price and the NodePool of a server.
func (l *Ledger) SetPrice(id server.ID, pool string, rate pricing.Rate) {
	l.change(func(ledger *spend.Ledger) { ledger.SetPrice(id, pool, rate) })
}

// Report returns the billed hours that it has not returned before, of the series that isReady accepts.
func (l *Ledger) Report(isReady func(spend.Series) bool) (charges []spend.Charge) {
	l.change(func(ledger *spend.Ledger) { charges = ledger.Report(isReady) })
	return charges
}

func (l *Ledger) change(change func(*spend.Ledger)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.ledger)
}

// estimate prices a plan with the default root disk. It is 0 if the plan is not known.
func (l *Ledger) estimate(name string) pricing.Rate {
	if l.config.Catalog == nil {
		return 0
	}
	known := l.config.Catalog.Snapshot()
	market := known.PriceList.Value
	i := slices.IndexFunc(market.Plans, func(p plan.Plan) bool { return p.Name == name })
	if i < 0 {
		return 0
	}
	return offer.Inputs{Cluster: known.Cluster.Value, Prices: market.Prices}.Offer(market.Plans[i]).Quote.Total()
}
