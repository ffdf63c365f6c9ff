package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const serviceName = "karpenter-upcloud"

// Check reports the OTEL_ variables that name something that this build does not support.
func Check() error {
	_, err := client()
	return err
}

// NewProvider follows OpenTelemetry's standard variables. With no endpoint or
// exporter named, it samples nothing. Shut it down to flush.
func NewProvider(ctx context.Context, version string) (*sdktrace.TracerProvider, error) {
	otlp, err := client()
	if err != nil {
		return nil, err
	}
	if otlp == nil {
		return sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())), nil
	}
	exporter, err := otlptrace.New(ctx, otlp)
	if err != nil {
		return nil, fmt.Errorf("setting up the OTLP exporter from the OTEL_EXPORTER_OTLP_ variables: %w", err)
	}
	// The environment comes last, so that OTEL_SERVICE_NAME wins.
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", serviceName), attribute.String("service.version", version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES is malformed; write it as key=value,key=value (%w)", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity), sdktrace.WithIDGenerator(rootSpanIDs{})), nil
}

// client returns nil if tracing is off.
func client() (otlptrace.Client, error) {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	hasEndpoint := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && !hasEndpoint:
		return nil, nil //nolint:nilnil // Tracing that is off is not an error.
	case exporter != "" && exporter != "otlp":
		return nil, errors.New("OTEL_TRACES_EXPORTER names an exporter that is not built in; set it to otlp or none")
	}
	switch cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")) {
	case "", "http/protobuf":
		return otlptracehttp.NewClient(), nil
	case "grpc":
		return otlptracegrpc.NewClient(), nil
	}
	return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL or OTEL_EXPORTER_OTLP_TRACES_PROTOCOL names a protocol that is not built in; set it to http/protobuf or grpc")
}

// Discard returns a Tracer and a Meter that export nothing, for short-lived commands.
func Discard() (Tracer, Meter) {
	meter, _ := NewMeter(prometheus.NewRegistry()) // Nothing in a new registry can conflict.
	return NewTracer(noop.NewTracerProvider()), meter
}
