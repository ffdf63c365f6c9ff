package wiring

import (
	"cmp"

	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func useCaseModule() fx.Option {
	return fx.Module("usecases", fx.Provide(
		func(settings config.Settings) server.Owner { return server.Owner{Cluster: settings.ClusterID} },
		func() *catalog.UnavailableOfferings { return &catalog.UnavailableOfferings{} },
		func(settings config.Settings) billing.Period { return cmp.Or(settings.BillingPeriod, billing.Hour) },
		func(settings config.Settings, accounts ports.Accounts) *catalog.Quota {
			return catalog.NewQuota(accounts, settings.QuotaReserve)
		},
		launch.NewPauses,
		newCatalog,
		newResolver,
		newLauncher,
		newFleet,
		newFleetChecker,
	))
}

type catalogParts struct {
	fx.In

	Clusters     ports.Clusters
	ClusterPlans ports.ClusterPlans
	Omissions    ports.Omissions
	Templates    ports.Templates
	PriceBook    ports.Prices
	GPUStock     ports.GPUStock
	DNS          ports.ClusterDNS
	Tracer       ports.Tracer
	Quota        *catalog.Quota
	Unavailable  *catalog.UnavailableOfferings
}

func newCatalog(settings config.Settings, p catalogParts) *catalog.Catalog {
	return catalog.New(catalog.Config{
		ClusterID: settings.ClusterID, Endpoint: settings.ClusterEndpoint, Quota: p.Quota, Unavailable: p.Unavailable,
		Clusters: p.Clusters, Templates: p.Templates, PriceBook: p.PriceBook, GPUStock: p.GPUStock, DNS: p.DNS, Tracer: p.Tracer,
		ClusterPlans: p.ClusterPlans, Omissions: p.Omissions,
	})
}

func newResolver(settings config.Settings, c *catalog.Catalog, templates ports.Templates, groups ports.ServerGroups, tracer ports.Tracer) *readiness.Resolver {
	return readiness.NewResolver(readiness.Config{Template: settings.Template, Catalog: c, Templates: templates, ServerGroups: groups, Tracer: tracer})
}

func newLauncher(
	owner server.Owner, servers ports.Servers, attempts ports.Attempts, credentials ports.Credentials,
	userData ports.UserData, unavailable *catalog.UnavailableOfferings, account *catalog.Quota, tracer ports.Tracer, ledger *spending.Ledger,
) *launch.Launcher {
	return launch.New(launch.Config{
		Owner: owner, Servers: servers, Attempts: attempts, Credentials: credentials, UserData: userData, Unavailable: unavailable, Quota: account, Tracer: tracer,
		Ledger: ledger,
	})
}

func newFleet(
	owner server.Owner, period billing.Period, servers ports.Servers, disks ports.Disks, power ports.Power, firewalls ports.Firewalls,
	tracer ports.Tracer, meter ports.Meter,
) *fleet.Fleet {
	return fleet.New(fleet.Config{Owner: owner, Period: period, Servers: servers, Disks: disks, Power: power, Firewalls: firewalls, Tracer: tracer, Meter: meter})
}

type fleetCheckParts struct {
	fx.In

	Owner       server.Owner
	Fleet       *fleet.Fleet
	Catalog     *catalog.Catalog
	Unavailable *catalog.UnavailableOfferings
	Servers     ports.Servers
	Disks       ports.Disks
	Claims      ports.Claims
	Nodes       ports.Nodes
	Meter       ports.Meter
	Tracer      ports.Tracer
}

func newFleetChecker(settings config.Settings, p fleetCheckParts) *fleetcheck.Checker {
	return fleetcheck.New(fleetcheck.Config{
		Owner: p.Owner, Grace: settings.OrphanGrace, Period: settings.BillingPeriod, Fleet: p.Fleet, Catalog: p.Catalog, UnavailableOfferings: p.Unavailable,
		Servers: p.Servers, Disks: p.Disks, Claims: p.Claims, Nodes: p.Nodes, Meter: p.Meter, Tracer: p.Tracer,
	})
}
