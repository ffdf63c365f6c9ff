package telemetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const prefix = "karpenter.upcloud."

// Meter implements ports.Meter with OpenTelemetry instruments.
type Meter struct {
	meter  metric.Meter
	disks  *prometheus.CounterVec
	phases metric.Float64Histogram
}

// NewMeter serves its metrics through the registry, with names that begin karpenter_upcloud_.
func NewMeter(registry prometheus.Registerer) (Meter, error) {
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return Meter{}, fmt.Errorf("setting up metrics: %w", err)
	}
	m := Meter{meter: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)).Meter(scope)}
	// OpenTelemetry never drops a series of a counter, so this one is registered directly.
	m.disks = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_" + ports.DisksLeftBehind.Name + "_total", Help: ports.DisksLeftBehind.Help,
	}, []string{"disk", "operation"})
	if err := registry.Register(m.disks); err != nil {
		return Meter{}, fmt.Errorf("setting up metric %s: %w", ports.DisksLeftBehind.Name, err)
	}
	m.phases, err = m.meter.Float64Histogram(prefix+"launch_phase_seconds", metric.WithDescription("How long each phase of a launch took."),
		metric.WithExplicitBucketBoundaries(1, 2, 5, 10, 20, 30, 45, 60, 90, 120, 180, 240, 300, 600, 900))
	return m, err
}

// Count implements ports.Meter.
func (m Meter) Count(ctx context.Context, counter ports.Counter, labels map[string]string) {
	m.Add(ctx, counter, 1, labels)
}

// Add implements ports.Meter.
func (m Meter) Add(ctx context.Context, counter ports.Counter, amount float64, labels map[string]string) {
	if counter == ports.DisksLeftBehind {
		m.disks.With(labels).Add(amount)
		return
	}
	// The SDK creates each instrument once. It returns one that works even with an error.
	instrument, _ := m.meter.Float64Counter(prefix+counter.Name, metric.WithDescription(counter.Help))
	instrument.Add(ctx, amount, with(labels))
}

// RemoveDiskSeries implements ports.Meter.
func (m Meter) RemoveDiskSeries(disk server.DiskID) {
	m.disks.DeletePartialMatch(prometheus.Labels{"disk": string(disk)})
}

// TimePhase implements ports.Meter.
func (m Meter) TimePhase(ctx context.Context, phase, pool string, took time.Duration) {
	m.phases.Record(ctx, took.Seconds(), with(map[string]string{"phase": phase, "nodepool": pool}))
}

// Watch implements ports.Meter.
func (m Meter) Watch(read func(context.Context) []ports.Reading) (err error) {
	instruments := map[ports.Gauge]metric.Float64ObservableGauge{}
	var all []metric.Observable
	for _, gauge := range ports.Gauges {
		instrument, failure := m.meter.Float64ObservableGauge(prefix+gauge.Name, metric.WithDescription(gauge.Help))
		instruments[gauge] = instrument
		all = append(all, instrument)
		err = errors.Join(err, failure)
	}
	_, failure := m.meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		for _, reading := range read(ctx) {
			observer.ObserveFloat64(instruments[reading.Gauge], reading.Value, with(reading.Labels))
		}
		return nil
	}, all...)
	return errors.Join(err, failure)
}

func with(labels map[string]string) metric.MeasurementOption {
	var attributes []attribute.KeyValue
	for key, value := range labels {
		attributes = append(attributes, attribute.String(key, value))
	}
	return metric.WithAttributes(attributes...)
}
