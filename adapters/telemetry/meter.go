package telemetry

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

var descriptions = map[ports.Counter]string{
	ports.APIErrors:       "Calls to UpCloud that failed, after any retries.",
	ports.Interruptions:   "Servers that were reclaimed, or stopped or deleted from outside.",
	ports.StartFailures:   "Servers that were replaced because they never became working nodes.",
	ports.Swept:           "Servers, root disks and Nodes that were removed for having no claim.",
	ports.Alarms:          "Rounds in which a loop refused to act, as it would have removed too much.",
	ports.DisksLeftBehind: "Failed tries to delete a root disk that is still billed.",
}

// Meter implements ports.Meter with OpenTelemetry instruments.
type Meter struct {
	counters map[ports.Counter]metric.Int64Counter
}

// NewMeter serves its metrics through the registry, each as karpenter_upcloud_<counter>_total.
func NewMeter(registry prometheus.Registerer) (Meter, error) {
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return Meter{}, fmt.Errorf("setting up metrics: %w", err)
	}
	meter := sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)).Meter(scope)
	m := Meter{counters: map[ports.Counter]metric.Int64Counter{}}
	for counter, description := range descriptions {
		if m.counters[counter], err = meter.Int64Counter("karpenter.upcloud."+string(counter), metric.WithDescription(description)); err != nil {
			return Meter{}, fmt.Errorf("setting up metric %s: %w", counter, err)
		}
	}
	return m, nil
}

// Count implements ports.Meter.
func (m Meter) Count(ctx context.Context, counter ports.Counter, labels map[string]string) {
	var attributes []attribute.KeyValue
	for key, value := range labels {
		attributes = append(attributes, attribute.String(key, value))
	}
	m.counters[counter].Add(ctx, 1, metric.WithAttributes(attributes...))
}
