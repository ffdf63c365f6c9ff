package wiring

import (
	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/classes"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/patrol"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func useCaseModule() fx.Option {
	return fx.Module("usecases", fx.Provide(
		func(settings config.Settings) server.Owner { return server.Owner{Cluster: settings.ClusterID} },
		func() *catalog.Stock { return &catalog.Stock{} },
		launch.NewPauses,
		newCatalog,
		newResolver,
		newLauncher,
		newFleet,
		newPatrol,
	))
}

func newCatalog(
	settings config.Settings, clusters ports.Clusters, templates ports.Templates, prices ports.PriceBook, dns ports.ClusterDNS, tracer ports.Tracer,
) *catalog.Catalog {
	return catalog.New(catalog.Config{
		ClusterID: settings.ClusterID, Endpoint: settings.ClusterEndpoint,
		Clusters: clusters, Templates: templates, PriceBook: prices, DNS: dns, Tracer: tracer,
	})
}

func newResolver(settings config.Settings, c *catalog.Catalog, templates ports.Templates, groups ports.ServerGroups, tracer ports.Tracer) *classes.Resolver {
	return classes.NewResolver(classes.Config{Template: settings.Template, Catalog: c, Templates: templates, ServerGroups: groups, Tracer: tracer})
}

func newLauncher(
	owner server.Owner, servers ports.Servers, attempts ports.Attempts, credentials ports.Credentials,
	userData ports.UserData, stock *catalog.Stock, tracer ports.Tracer,
) *launch.Launcher {
	return launch.New(launch.Config{
		Owner: owner, Servers: servers, Attempts: attempts, Credentials: credentials, UserData: userData, Stock: stock, Tracer: tracer,
	})
}

func newFleet(owner server.Owner, servers ports.Servers, disks ports.Disks, tracer ports.Tracer, meter ports.Meter) *fleet.Fleet {
	return fleet.New(fleet.Config{Owner: owner, Servers: servers, Disks: disks, Tracer: tracer, Meter: meter})
}

type patrolParts struct {
	fx.In

	Owner   server.Owner
	Fleet   *fleet.Fleet
	Catalog *catalog.Catalog
	Stock   *catalog.Stock
	Servers ports.Servers
	Disks   ports.Disks
	Claims  ports.Claims
	Nodes   ports.Nodes
	Meter   ports.Meter
	Tracer  ports.Tracer
}

func newPatrol(settings config.Settings, p patrolParts) *patrol.Patrol {
	return patrol.New(patrol.Config{
		Owner: p.Owner, Grace: settings.OrphanGrace, Fleet: p.Fleet, Catalog: p.Catalog, Stock: p.Stock,
		Servers: p.Servers, Disks: p.Disks, Claims: p.Claims, Nodes: p.Nodes, Meter: p.Meter, Tracer: p.Tracer,
	})
}
