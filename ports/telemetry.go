package ports

import (
	"context"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Tracer records spans.
type Tracer interface {
	// Trace runs work inside a span, and returns work's error after noting it there.
	Trace(ctx context.Context, name string, attributes map[string]string, work func(context.Context) error) error
	// WithRootSpan returns a context whose spans and log lines belong to the root span's trace.
	WithRootSpan(ctx context.Context, root RootSpan) context.Context
	// EndRootSpan ends the root span, and records it.
	EndRootSpan(ctx context.Context, root RootSpan, outcome Outcome)
}

// RootSpan identifies a lifecycle trace of a NodeClaim. The trace can span many calls and processes.
type RootSpan struct {
	Name  string
	Claim server.Claim
}

// Phase is one period of waiting in a lifecycle trace.
type Phase struct {
	Name        string
	From, Until time.Time
}

// Outcome is the result of a lifecycle trace.
type Outcome struct {
	From, Until time.Time
	Phases      []Phase
	Attributes  map[string]string
	// Failure is empty on success.
	Failure string
}

// Counter names something that is counted.
type Counter string

// The counters, with their labels.
const (
	// APICalls has operation and code, which is the HTTP status or "none".
	APICalls Counter = "api_calls"
	// APIErrors has operation, kind and code.
	APIErrors Counter = "api_errors"
	// Interruptions has cause.
	Interruptions Counter = "interruptions"
	// StartFailures has progress.
	StartFailures Counter = "start_failures"
	// OrphansDeleted counts the orphans that garbage collection deleted. It has resource.
	OrphansDeleted Counter = "swept"
	// SafetyStops counts safety stops of garbage collection and interruption handling. It has loop.
	SafetyStops Counter = "alarms"
	// DisksLeftBehind has disk and operation.
	DisksLeftBehind Counter = "disks_left_behind"
	// UnusedPaidSeconds has nodepool.
	UnusedPaidSeconds Counter = "unused_paid_seconds"
	// BilledCost has nodepool, plan and currency.
	BilledCost Counter = "billed_cost"
	// Purchases has nodepool and plan.
	Purchases Counter = "purchases"
	// RebalancingSavings has nodepool and currency.
	RebalancingSavings Counter = "rebalancing_savings"
	// Evictions has nodepool and reason.
	Evictions Counter = "evictions"
)

// Gauge names something that is read when metrics are collected.
type Gauge string

// The gauges, with their labels.
const (
	// CostPerHour has nodepool, plan, capacity_type and currency.
	CostPerHour Gauge = "cost_per_hour"
	// QuotaLimit and QuotaUsed have limit.
	QuotaLimit Gauge = "quota_limit"
	QuotaUsed  Gauge = "quota_used"
	// PlanUnavailable has plan and reason.
	PlanUnavailable Gauge = "plan_unavailable"
	// Credit has currency.
	Credit       Gauge = "credit"
	TokenRefused Gauge = "token_refused"
	// LaunchesPaused has nodeclass.
	LaunchesPaused Gauge = "launches_paused"
	// TerminatingSeconds has nodeclaim.
	TerminatingSeconds Gauge = "terminating_seconds"
	// LaunchingSeconds has nodeclaim and nodepool.
	LaunchingSeconds Gauge = "launching_seconds"
	// PurchasesPaused has nodepool.
	PurchasesPaused Gauge = "purchases_paused"
	// SpendLimit and SpendUsed have currency, and nodepool unless the limit is the cluster's.
	SpendLimit Gauge = "spend_limit"
	SpendUsed  Gauge = "spend_used"
	// NamespaceCostPerHour has workload_namespace and currency. Prometheus gives each series a namespace label of its own.
	NamespaceCostPerHour Gauge = "namespace_cost_per_hour"
	// IdleCostPerHour has nodepool and currency.
	IdleCostPerHour Gauge = "idle_cost_per_hour"
	// DriftWaitSeconds has nodeclaim, nodepool and blocked_by.
	DriftWaitSeconds Gauge = "drift_wait_seconds"
	// ServerKept has nodeclaim, nodepool and reason.
	ServerKept Gauge = "server_kept"
)

// Reading is one series of a gauge.
type Reading struct {
	Gauge  Gauge
	Value  float64
	Labels map[string]string
}

// Meter records metrics.
type Meter interface {
	// Count adds one.
	Count(ctx context.Context, counter Counter, labels map[string]string)
	Add(ctx context.Context, counter Counter, amount float64, labels map[string]string)
	// TimePhase records how long a phase of a node's launch took.
	TimePhase(ctx context.Context, phase, pool string, took time.Duration)
	// RemoveDiskSeries drops every series of DisksLeftBehind that names the disk.
	RemoveDiskSeries(disk server.DiskID)
	// Watch registers read, which is called at each collection. A series that it leaves out disappears.
	Watch(read func(context.Context) []Reading) error
}
