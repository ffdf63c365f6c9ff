package wiring

import (
	"context"
	"time"

	"go.uber.org/fx"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// flushTimeout keeps an unreachable collector from delaying shutdown.
const flushTimeout = 3 * time.Second

func telemetryModule() fx.Option { return fx.Module("telemetry", fx.Provide(newTracer, newMeter)) }

// newMeter uses the registry that core serves on /metrics.
func newMeter() (ports.Meter, error) {
	return telemetry.NewMeter(metrics.Registry)
}

func newTracer(ctx context.Context, lifecycle fx.Lifecycle, v version) (ports.Tracer, error) {
	provider, err := telemetry.NewProvider(ctx, string(v))
	if err != nil {
		return nil, err
	}
	lifecycle.Append(fx.StopHook(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // Lost spans do not make the shutdown a failure.
	}))
	return telemetry.NewTracer(provider), nil
}
