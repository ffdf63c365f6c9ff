package kube

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Timestamp reads an annotation that holds a time.
func Timestamp(object client.Object, annotation string) (at time.Time, found bool) {
	at, err := time.Parse(time.RFC3339, object.GetAnnotations()[annotation])
	return at, err == nil
}

// Stamp stores a timestamp in an annotation.
func Stamp(ctx context.Context, writer client.Writer, object client.Object, annotation string, at time.Time) error {
	return Annotate(ctx, writer, object, annotation, at.UTC().Format(time.RFC3339))
}

// Annotate stores a value of printable ASCII in an annotation. An empty value removes the annotation.
func Annotate(ctx context.Context, writer client.Writer, object client.Object, annotation, value string) error {
	encoded := "null"
	if value != "" {
		encoded = strconv.Quote(value)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, annotation, encoded)
	return client.IgnoreNotFound(writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}
