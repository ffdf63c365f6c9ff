package spending

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Watch returns servers that tell the Ledger of each answer. Accounting therefore needs no call of its own.
func (l *Ledger) Watch(servers ports.Servers, owner server.Owner, known *catalog.Catalog) ports.Servers {
	return watchedServers{Servers: servers, ledger: l, owner: owner, catalog: known}
}

// watchedServers takes an answer as evidence only for the time at which its call began.
type watchedServers struct {
	ports.Servers
	ledger  *Ledger
	owner   server.Owner
	catalog *catalog.Catalog
}

func (w watchedServers) found(began time.Time, servers ...server.Server) {
	w.ledger.change(func(ledger *spend.Ledger) {
		for _, s := range servers {
			if w.owner.Owns(s) {
				ledger.Found(s, began, w.estimate)
			}
		}
	})
}

func (w watchedServers) CreateServer(ctx context.Context, spec server.Spec) (server.Server, error) {
	created, err := w.Servers.CreateServer(ctx, spec)
	if err == nil {
		w.found(time.Now(), created)
	}
	return created, err
}

func (w watchedServers) GetServer(ctx context.Context, id server.ID) (server.Server, error) {
	began := time.Now()
	s, err := w.Servers.GetServer(ctx, id)
	if err == nil {
		w.found(began, s)
	} else if errors.Is(err, fault.NotFound) {
		w.ledger.change(func(ledger *spend.Ledger) { ledger.Gone(id, time.Now()) })
	}
	return s, err
}

func (w watchedServers) ListServers(ctx context.Context, labels server.Labels) ([]server.Server, error) {
	began := time.Now()
	servers, err := w.Servers.ListServers(ctx, labels)
	switch {
	case err != nil:
	case maps.Equal(labels, w.owner.Fleet()):
		w.ledger.change(func(ledger *spend.Ledger) { ledger.Listed(servers, began, w.estimate) })
	default:
		w.found(began, servers...)
	}
	return servers, err
}

func (w watchedServers) DeleteServer(ctx context.Context, id server.ID) error {
	began := time.Now()
	err := w.Servers.DeleteServer(ctx, id)
	if err == nil {
		w.ledger.change(func(ledger *spend.Ledger) { ledger.Existed(id, began) })
	}
	return err
}

// estimate prices a server that this controller did not launch, with the default root disk. It is 0 if the plan is not known.
func (w watchedServers) estimate(name string) pricing.Rate {
	known := w.catalog.Snapshot()
	p, found := known.PriceList.Value.Plan(name)
	if !found {
		return 0
	}
	return offer.Inputs{Cluster: known.Cluster.Value, Prices: known.PriceList.Value.Prices}.Offer(p).Quote.Total()
}
