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

var counters = map[ports.Counter]string{
	ports.APICalls:           "Calls to UpCloud. A call and its retries count as one.",
	ports.APIErrors:          "Calls to UpCloud that failed, after any retries.",
	ports.Interruptions:      "Servers that were reclaimed by UpCloud, or stopped or deleted outside Karpenter.",
	ports.StartFailures:      "Launch failures: servers that were replaced because they never became working nodes.",
	ports.OrphansDeleted:     "Orphaned servers, root disks and Nodes that garbage collection deleted because they had no NodeClaim.",
	ports.SafetyStops:        "Safety stops: runs of garbage collection or interruption handling that were halted because they could have deleted too much.",
	ports.UnusedPaidSeconds:  "Paid time that was still unused when a server was deleted.",
	ports.BilledCost:         "The price of each billed hour that a server has begun, with its disk and address.",
	ports.Purchases:          "Servers that were created, and so billed for at least an hour.",
	ports.RebalancingSavings: "How much each finished move of rebalancing lowered the cost per hour, added up.",
	ports.Evictions:          "Pods that a drain evicted or deleted, without those of DaemonSets.",
}

var gauges = map[ports.Gauge]string{
	ports.CostPerHour:          "Hourly cost of the running servers with their disks and addresses, at the prices when they were launched.",
	ports.QuotaLimit:           "The account's limit. Memory is in MiB and storage in GiB.",
	ports.QuotaUsed:            "The whole account's usage of a limit, including launches in progress.",
	ports.PlanUnavailable:      "1 for a plan that a NodePool allows and that is unavailable now.",
	ports.Credit:               "The account's balance.",
	ports.TokenRefused:         "1 while UpCloud refuses the token.",
	ports.LaunchesPaused:       "1 while launches of an UpCloudNodeClass are paused after failures.",
	ports.TerminatingSeconds:   "How long a NodeClaim has been terminating.",
	ports.LaunchingSeconds:     "How long a NodeClaim has been waiting for its server to be created.",
	ports.PurchasesPaused:      "1 while launches are paused after wasted purchases, for the NodePool or for some of its pods.",
	ports.SpendLimit:           "The most that may be billed per hour.",
	ports.SpendUsed:            "The price of the billed hours that began within the last billing period, including those of deleted servers.",
	ports.NamespaceCostPerHour: "The part of the servers' hourly cost that a namespace's pods request.",
	ports.IdleCostPerHour:      "The part of the servers' hourly cost that no pod requests.",
	ports.DriftWaitSeconds:     "How long a drifted or expiring node has waited for its replacement.",
	ports.ServerKept:           "1 for a stopped or unhealthy server that is kept until an operator acts.",
}

// Meter implements ports.Meter with OpenTelemetry instruments.
type Meter struct {
	meter    metric.Meter
	counters map[ports.Counter]metric.Float64Counter
	disks    *prometheus.CounterVec
	phases   metric.Float64Histogram
}

// NewMeter serves its metrics through the registry, with names that begin karpenter_upcloud_.
func NewMeter(registry prometheus.Registerer) (Meter, error) {
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return Meter{}, fmt.Errorf("setting up metrics: %w", err)
	}
	m := Meter{meter: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)).Meter(scope), counters: map[ports.Counter]metric.Float64Counter{}}
	for counter, description := range counters {
		m.counters[counter], err = m.meter.Float64Counter(prefix+string(counter), metric.WithDescription(description))
		if err != nil {
			return Meter{}, fmt.Errorf("setting up metric %s: %w", counter, err)
		}
	}
	// OpenTelemetry never drops a series of a counter, so this one is registered directly.
	m.disks = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_" + string(ports.DisksLeftBehind) + "_total", Help: "Failed attempts to delete a root disk that is still billed.",
	}, []string{"disk", "operation"})
	if err := registry.Register(m.disks); err != nil {
		return Meter{}, fmt.Errorf("setting up metric %s: %w", ports.DisksLeftBehind, err)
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
	m.counters[counter].Add(ctx, amount, with(labels))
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
	for gauge, description := range gauges {
		instrument, failure := m.meter.Float64ObservableGauge(prefix+string(gauge), metric.WithDescription(description))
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
