// Package telemetry connects the provider to OpenTelemetry.
package telemetry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const scope = "github.com/karpenterproviderupcloud/karpenter-provider-upcloud"

// Tracer implements ports.Tracer.
type Tracer struct{ tracer trace.Tracer }

// NewTracer returns a Tracer that records to the provider.
func NewTracer(provider trace.TracerProvider) Tracer { return Tracer{provider.Tracer(scope)} }

// Trace implements ports.Tracer.
func (t Tracer) Trace(ctx context.Context, name string, attributes map[string]string, work func(context.Context) error) error {
	ctx, span := t.tracer.Start(ctx, name)
	defer span.End()
	for key, value := range attributes {
		if value != "" {
			span.SetAttributes(attribute.String(key, value))
		}
	}
	err := work(ctx)
	if err != nil {
		span.SetAttributes(attribute.String("error.type", string(fault.KindOf(err))))
		span.SetStatus(codes.Error, err.Error())
	}
	return err
}

type rootSpanKey struct{}

// rootSpanIDs derives a root span's IDs from its name and the NodeClaim's UID. All other
// IDs are random. Any replica then adds to the same trace, with nothing stored.
type rootSpanIDs struct{}

func (rootSpanIDs) NewIDs(ctx context.Context) (traceID trace.TraceID, spanID trace.SpanID) {
	var bytes [sha256.Size]byte
	if lifecycle, ok := ctx.Value(rootSpanKey{}).(ports.RootSpan); ok {
		bytes = sha256.Sum256([]byte(lifecycle.Name + " " + lifecycle.Claim.UID))
	} else {
		_, _ = rand.Read(bytes[:])
	}
	return trace.TraceID(bytes[:16]), trace.SpanID(bytes[16:24])
}

func (rootSpanIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	_, _ = rand.Read(id[:])
	return id
}

func (t Tracer) root(ctx context.Context, lifecycle ports.RootSpan, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	_, span := t.tracer.Start(context.WithValue(ctx, rootSpanKey{}, lifecycle), lifecycle.Name, append(options, trace.WithNewRoot())...)
	if span.SpanContext().IsSampled() {
		ctx = logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).WithValues("traceID", span.SpanContext().TraceID().String()))
	}
	return trace.ContextWithSpan(ctx, span), span
}

// WithRootSpan implements ports.Tracer. Its copy of the root span never ends, so it is never exported.
// EndRootSpan exports the span.
func (t Tracer) WithRootSpan(ctx context.Context, lifecycle ports.RootSpan) context.Context {
	ctx, _ = t.root(ctx, lifecycle)
	return ctx
}

// EndRootSpan ends the root span, and implements ports.Tracer.
func (t Tracer) EndRootSpan(ctx context.Context, lifecycle ports.RootSpan, outcome ports.Outcome) {
	ctx, root := t.root(ctx, lifecycle, trace.WithTimestamp(outcome.From))
	root.SetAttributes(attribute.String("karpenter.nodeclaim", lifecycle.Claim.Name), attribute.String("karpenter.nodepool", lifecycle.Claim.Pool))
	for key, value := range outcome.Attributes {
		root.SetAttributes(attribute.String(key, value))
	}
	for _, phase := range outcome.Phases {
		_, span := t.tracer.Start(ctx, phase.Name, trace.WithTimestamp(phase.From))
		span.End(trace.WithTimestamp(phase.Until))
	}
	if outcome.Failure != "" {
		root.SetStatus(codes.Error, outcome.Failure)
	}
	root.End(trace.WithTimestamp(outcome.Until))
}
