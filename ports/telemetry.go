package ports

import "context"

// Tracer records spans.
type Tracer interface {
	// Trace runs work inside a span, and returns work's error after noting it there.
	Trace(ctx context.Context, name string, attributes map[string]string, work func(context.Context) error) error
}

// Counter names something that is counted.
type Counter string

// The counters, with their labels.
const (
	// APIErrors has operation, kind and code.
	APIErrors Counter = "api_errors"
	// Interruptions has cause.
	Interruptions Counter = "interruptions"
	// StartFailures has progress.
	StartFailures Counter = "start_failures"
	// Swept has resource.
	Swept Counter = "swept"
	// Alarms has loop.
	Alarms Counter = "alarms"
	// DisksLeftBehind has disk and operation.
	DisksLeftBehind Counter = "disks_left_behind"
)

// Meter records metrics.
type Meter interface {
	// Count adds one.
	Count(ctx context.Context, counter Counter, labels map[string]string)
}
