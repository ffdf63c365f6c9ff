package wiring

import (
	"context"
	"errors"
	"fmt"

	"github.com/awslabs/operatorpkg/controller"
	"go.uber.org/fx"
	managerconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/controllers"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func karpenterModule() fx.Option {
	return fx.Module("karpenter",
		fx.Provide(
			func(v version) (karpenter.Core, error) { return karpenter.NewCore(string(v)) },
			newCloudProvider,
			karpenter.NewDisruptionCircuitBreaker,
			karpenter.NewSnapshots,
			func(s config.Settings) karpenter.DisruptionOptions {
				return karpenter.DisruptionOptions{Period: s.BillingPeriod, TTL: s.ClaimTTL}
			},
			asController(karpenter.NewGaugesController),
			asController(karpenter.NewTakeoverController),
			fx.Annotate(karpenter.Core.Controllers, fx.ResultTags(controllerList)),
		),
		fx.Invoke(
			fx.Annotate(registerControllers, fx.ParamTags("", "", controllerGroup)),
			loadCatalog,
			runManager,
		),
	)
}

func newCloudProvider(
	core karpenter.Core, settings config.Settings, period billing.Period, c *catalog.Catalog,
	launcher *launch.Launcher, pauses *launch.Pauses, servers *fleet.Fleet, lifecycle ports.LifecycleTracer, tracer ports.Tracer,
	ledger *spending.Ledger, breaker *spending.CircuitBreaker, meter ports.Meter,
) *karpenter.CloudProvider {
	return karpenter.NewCloudProvider(karpenter.Config{
		Client: core.GetClient(), Recorder: core.EventRecorder, Overlay: core.Overlay(), RepairToleration: settings.RepairToleration,
		Period: period, Catalog: c, Launcher: launcher, Pauses: pauses, Fleet: servers, Stories: lifecycle, Tracer: tracer, Ledger: ledger, Breaker: breaker, Meter: meter,
	})
}

// clientGoQueues gives controllers client-go's work queue. controller-runtime's own
// can pass an item to a worker that has just exited, and then blocks shutdown forever.
type clientGoQueues struct{ manager.Manager }

func (m clientGoQueues) GetControllerOptions() managerconfig.Controller {
	options := m.Manager.GetControllerOptions()
	options.UsePriorityQueue = new(false)
	return options
}

func registerControllers(core karpenter.Core, persister *state.Persister, all []controller.Controller) error {
	m, err := controllers.WithState(clientGoQueues{core.Manager}, persister)
	if err != nil {
		return err
	}
	for _, c := range all {
		if err := c.Register(core.Context, m); err != nil {
			return fmt.Errorf("registering %T: %w", c, err)
		}
	}
	return nil
}

// loadCatalog runs before any controller, so that a restart does not make NodeClasses not Ready.
func loadCatalog(lifecycle fx.Lifecycle, c *catalog.Catalog) {
	lifecycle.Append(fx.StartHook(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, startupTimeout)
		defer cancel()
		if err := c.Refresh(ctx); err != nil {
			log.FromContext(ctx).Error(err, "failed loading the catalog, starting without it")
		}
	}))
}

// runManager uses the manager's Start, because the operator's Start panics on any error.
func runManager(lifecycle fx.Lifecycle, core karpenter.Core, crashed crashes) {
	// A hook's own context ends when the hook returns.
	running, stop := context.WithCancel(core.Context)
	stopped := make(chan error, 1)
	lifecycle.Append(fx.StartStopHook(
		func() {
			go func() {
				err := core.Manager.Start(running)
				if running.Err() == nil {
					crashed <- errors.Join(errors.New("the controller stopped unexpectedly"), err)
					err = nil
				}
				stopped <- err
			}()
		},
		func(ctx context.Context) error {
			stop()
			select {
			case err := <-stopped:
				return err
			case <-ctx.Done():
				return fmt.Errorf("waiting for the controllers to stop: %w", ctx.Err())
			}
		},
	))
}
