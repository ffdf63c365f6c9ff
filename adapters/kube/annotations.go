package kube

import (
	"context"
	"fmt"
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

// Annotate stores a value of printable ASCII in an annotation.
func Annotate(ctx context.Context, writer client.Writer, object client.Object, annotation, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotation, value)
	return client.IgnoreNotFound(writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}

// RemoveAnnotation does nothing if the object lacks the annotation.
func RemoveAnnotation(ctx context.Context, writer client.Writer, object client.Object, annotation string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, annotation)
	return client.IgnoreNotFound(writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}
