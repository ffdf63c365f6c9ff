package wiring

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/fx"
	"sigs.k8s.io/controller-runtime/pkg/log"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corestate "sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
)

func karpenterModule() fx.Option {
	return fx.Module("karpenter",
		fx.Provide(
			func(v version) (core.Operator, error) { return core.NewOperator(string(v)) },
			func(op core.Operator) instancetype.Overlay { return op.Overlay },
			instancetype.NewProvider, cloudprovider.NewReadOnly, cloudprovider.New,
			func(op core.Operator, provider *cloudprovider.CloudProvider) (*core.Stack, corecloudprovider.CloudProvider, error) {
				return op.NewStack(provider)
			},
			func(stack *core.Stack) *corestate.Cluster { return stack.Cluster },

			provisioning.NewProvisioner, provisioning.NewPlanner, poolload.NewReader, reservation.NewPatcher,
			func(patcher *reservation.Patcher) provisioning.Refusals { return patcher.Refusals },
			purchase.NewTracker, explain.NewExplainer,
			disruption.NewRules, disruption.NewCircuitBreaker, disruption.NewQuotaRelease, disruption.NewExpiration,
			as[rebalancing.Schedule](disruption.NewBillingHold), rebalancing.NewMethod, rebalancing.NewFinder, rebalancing.NewMoves, rebalancing.NewMoveCheck,

			// What core's controllers are given in place of the hooks that they lack.
			func(p *provisioning.Provisioner) core.Provision { return p.Provision },
			func(e *disruption.Expiration) core.Expire { return e.Expire },
			func(op core.Operator, stack *core.Stack) []coredisruption.Method { return stack.Methods(op.Context) },
			(*disruption.Rules).Methods, provisioning.CanLaunchStatic, cloudprovider.Placeholders, as[core.Gate](drain.NewGate),
		),
		fx.Invoke(loadCatalog, runManager),
	)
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
func runManager(lifecycle fx.Lifecycle, op core.Operator, crashed crashes) {
	// A hook's own context ends when the hook returns.
	running, stop := context.WithCancel(op.Context)
	stopped := make(chan error, 1)
	lifecycle.Append(fx.StartStopHook(
		func() {
			go func() {
				err := op.Manager.Start(running)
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
