// Package telemetry connects the provider to OpenTelemetry.
package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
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
