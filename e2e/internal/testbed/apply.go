package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
)

// Apply does what `kubectl apply --server-side` does with YAML documents. Unknown fields are errors.
func (b *Testbed) Apply(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("reading a manifest: %w", err)
		case object.Object == nil:
			continue
		}
		if err := b.ApplyObject(ctx, object); err != nil {
			return err
		}
	}
}

// ApplyObject is Apply for one object.
func (b *Testbed) ApplyObject(ctx context.Context, object *unstructured.Unstructured) error {
	if namespaced, _ := b.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
		object.SetNamespace(corev1.NamespaceDefault)
	}
	if err := b.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("sandbox"), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// ApplyExample applies one of the manifests in deploy/examples.
func (b *Testbed) ApplyExample(ctx context.Context, name string) error {
	manifests, err := deploy.Manifests.ReadFile("examples/" + name)
	if err != nil {
		return err
	}
	return b.Apply(ctx, string(manifests))
}
