// Package controllers builds the provider's controllers for NodeClasses, NodeClaims, Nodes and the fleet.
// Each is a package under adapters/kube/internal/controllers.
package controllers

import (
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/catalog/refresh"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/fleet/check"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/metrics/billedcost"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/spotinterruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/startupwarnings"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/firewall"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/lifecycletracing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/liveness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/paiduntil"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/serverlabels"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/observedcapacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/status"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/termination"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Config is what the controllers need together. Each is given only its own part.
type Config struct {
	Clock clock.Clock
	// Client reads from the manager's cache.
	Client client.Client
	// Live reads from the API server.
	Live         client.Reader
	Recorder     events.Recorder
	Catalog      *catalog.Catalog
	Resolver     *readiness.Resolver
	Pauses       *launch.Pauses
	Fleet        *fleet.Fleet
	FleetChecker *fleetcheck.Checker
	Health       *kube.Health
	Lifecycle    ports.LifecycleTracer
	Meter        ports.Meter
	Snapshots    snapshot.Source

	BillingPeriod    billing.Period
	RepairToleration time.Duration
}

// NewControllers returns the controllers, which are not yet registered.
func NewControllers(c Config) []controller.Controller {
	refresher := refresh.NewController(c.Catalog)
	return []controller.Controller{
		refresher,
		check.NewController(c.FleetChecker, c.Client, c.Recorder),
		spotinterruption.NewController(c.Catalog.UnavailableOfferings()),
		startupwarnings.NewController(c.Clock, c.Client, c.Recorder),

		status.NewController(status.Config{
			Client: c.Client, Recorder: c.Recorder, Resolver: c.Resolver, Pauses: c.Pauses, Quota: c.Catalog.Quota(), Refreshed: refresher.Refreshed(),
		}),
		termination.NewController(c.Client, c.Recorder),
		observedcapacity.NewController(c.Client),

		serverlabels.NewController(c.Client, c.Recorder, c.Fleet),
		firewall.NewController(c.Client, c.Live, c.Recorder, c.Fleet),
		paiduntil.NewController(c.Clock, c.Client, c.BillingPeriod),
		lifecycletracing.NewController(c.Clock, c.Client, c.Lifecycle, c.Meter),
		liveness.NewController(liveness.Config{
			Clock: c.Clock, Client: c.Client, Terminator: nodeclaim.NewTerminator(c.Clock, c.Client, c.Recorder, c.Pauses, c.Meter),
			Fleet: c.Fleet, Health: c.Health, Snapshots: c.Snapshots, Toleration: c.RepairToleration,
		}),
	}
}

// NewBilledCostController returns the controller that reports the Ledger's billed hours as metrics.
func NewBilledCostController(cached client.Reader, known *catalog.Catalog, ledger *spending.Ledger, persister *state.Persister, meter ports.Meter) controller.Controller {
	return billedcost.NewController(billedcost.Config{Clock: clock.RealClock{}, Client: cached, Catalog: known, Ledger: ledger, Keeper: persister, Meter: meter})
}
