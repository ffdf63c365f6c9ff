package wiring

import (
	"fmt"

	"github.com/awslabs/operatorpkg/controller"
	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/bootstrap/approver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/bootstrap/revoker"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/catalog/refresh"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/disruption/rebalanceoutcome"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/fleet/check"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/metrics/billedcost"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/metrics/gauges"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/leaving"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/reservationrelease"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/spotinterruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/startupwarnings"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/steering"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/daemonsetroom"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/driftevent"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/firewall"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/lifecycletracing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/liveness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/paiduntil"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/serverlabels"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/takeover"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/ttl"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/wastedpurchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/observedcapacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/status"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/termination"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodepool/launchesallowed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodepool/loadhistory"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/displaced"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/pending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/released"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/state/persistence"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
)

const controllerGroup = `group:"controllers"`

// controllersModule lists every controller of ours. They run only on the leader.
func controllersModule() fx.Option {
	options := []fx.Option{
		fx.Provide(fx.Annotate(core.Controllers, fx.ResultTags(`group:"controllers,flatten"`))),
		fx.Provide(refresh.NewController, (*refresh.Controller).Refreshed),
		fx.Invoke(fx.Annotate(registerControllers, fx.ParamTags("", "", controllerGroup))),
	}
	for _, constructor := range []any{
		approver.NewController,
		revoker.NewController,
		func(c *refresh.Controller) *refresh.Controller { return c },
		rebalanceoutcome.NewController,
		check.NewController,
		billedcost.NewController,
		gauges.NewController,
		leaving.NewController,
		reservationrelease.NewController,
		spotinterruption.NewController,
		startupwarnings.NewController,
		steering.NewController,
		daemonsetroom.NewController,
		driftevent.NewController,
		firewall.NewController,
		lifecycletracing.NewController,
		liveness.NewController,
		paiduntil.NewController,
		serverlabels.NewController,
		takeover.NewController,
		ttl.NewController,
		wastedpurchase.NewController,
		observedcapacity.NewController,
		status.NewController,
		termination.NewController,
		launchesallowed.NewController,
		loadhistory.NewController,
		displaced.NewController,
		pending.NewController,
		released.NewController,
	} {
		options = append(options, fx.Provide(fx.Annotate(constructor, fx.As(new(controller.Controller)), fx.ResultTags(controllerGroup))))
	}
	return fx.Module("controllers", options...)
}

func registerControllers(op core.Operator, persister *state.Persister, all []controller.Controller) error {
	m, err := persistence.WithState(op.Manager, persister)
	if err != nil {
		return err
	}
	for _, c := range all {
		if err := c.Register(op.Context, m); err != nil {
			return fmt.Errorf("registering %T: %w", c, err)
		}
	}
	return nil
}
