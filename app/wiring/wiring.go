// Package wiring assembles the controller. It is the one package that sees
// every other, and the only one that imports fx.
package wiring

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/garbagecollection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/interruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// stopTimeout is above the 30 s that the manager gives its controllers, and leaves time to flush spans.
const stopTimeout = 40 * time.Second

// version is the build's version.
type version string

// crashes carries the error of a component that has stopped unexpectedly.
type crashes chan error

// Check reports every problem with the controller's flags and variables, with no I/O except reading the token file.
func Check(args []string) error {
	_, err := config.Load(os.Getenv)
	return errors.Join(err, core.CheckOptions(args), telemetry.Check())
}

// Run runs the controller until ctx ends, or until it fails.
func Run(ctx context.Context, buildVersion string) error {
	return RunWithTransport(ctx, buildVersion, nil)
}

// RunWithTransport is Run for the simulator. A transport that is not nil replaces the network to UpCloud.
func RunWithTransport(ctx context.Context, buildVersion string, transport http.RoundTripper) error {
	settings, err := config.Load(os.Getenv)
	if err != nil {
		return err
	}
	core.SetGlobals()
	crashed := make(crashes, 1)
	app := fx.New(graph(ctx, settings, version(buildVersion), crashed, transport))
	if err := app.Err(); err != nil {
		// fx wraps a constructor's error in the whole path that led to it.
		return unlessInterrupted(ctx, dig.RootCause(err))
	}
	if err := app.Start(ctx); err != nil {
		return unlessInterrupted(ctx, err)
	}
	select {
	case <-ctx.Done():
	case err = <-crashed:
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	return errors.Join(err, app.Stop(stopping))
}

func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being told to stop during start-up is a clean stop.
	}
	return err
}

// graph lists modules in the order that their invocations run. Telemetry is
// first so that it stops last, and UpCloud is checked before Kubernetes is touched.
func graph(startup context.Context, settings config.Settings, v version, crashed crashes, transport http.RoundTripper) fx.Option {
	return fx.Options(
		fx.NopLogger,
		fx.Supply(settings, v, crashed),
		fx.Provide(func() context.Context { return startup }),
		settingsModule(settings),
		telemetryModule(),
		upcloudModule(transport),
		useCaseModule(),
		kubernetesModule(),
		karpenterModule(),
		controllersModule(),
	)
}

// settingsModule gives each setting a type of its own, so that a constructor is given only what it uses.
func settingsModule(s config.Settings) fx.Option {
	return fx.Supply(
		s.ClusterID, server.Owner{Cluster: s.ClusterID}, s.Template, s.ClusterEndpoint, s.JoinMethod,
		s.RepairToleration, s.OrphanGrace, s.Hold, s.ClaimTTL, s.QuotaReserve, s.SpendLimit,
	)
}

func useCaseModule() fx.Option {
	return fx.Module("usecases",
		fx.Supply(&catalog.UnavailableOfferings{}, &garbagecollection.Timers{}, state.NewHistory(time.Now()), &state.Losses{}, &state.Loads{}),
		fx.Provide(
			catalog.New, catalog.NewQuota, readiness.NewResolver,
			launch.New, launch.NewPauses,
			fleet.New, fleet.NewInventory, (*fleet.Fleet).TeardownTimes,
			garbagecollection.NewCollector, interruption.NewHandler,
			spending.NewLedger, spending.NewCircuitBreaker, state.NewPersister,
		),
		fx.Invoke(persistState),
	)
}

func persistState(
	persister *state.Persister, ledger *spending.Ledger, breaker *spending.CircuitBreaker, pauses *launch.Pauses, health *kube.Health,
	orphans *garbagecollection.Timers, teardowns *fleet.TeardownTimes, history *state.History, losses *state.Losses, loads *state.Loads,
) {
	persister.Add(state.LedgerKey, ledger)
	persister.Add(state.WastedPurchasesKey, breaker)
	persister.Add(state.NodeClassPausesKey, pauses)
	persister.Add(state.OutageKey, health)
	persister.Add(state.OrphansKey, orphans)
	persister.Add(state.TeardownTimesKey, teardowns)
	persister.Add(state.HistoryKey, history)
	persister.Add(state.LostPodsKey, losses)
	persister.Add(state.LoadsKey, loads)
}
