package ports

import "context"

// Tracer records spans.
type Tracer interface {
	// Trace runs work inside a span, and returns work's error after noting it there.
	Trace(ctx context.Context, name string, attributes map[string]string, work func(context.Context) error) error
}
