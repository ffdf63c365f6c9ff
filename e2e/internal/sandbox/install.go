package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/uks"
)

// globalScheme returns the global scheme, which is the only one that core registers its types in.
var globalScheme = sync.OnceValue(func() *runtime.Scheme {
	v1alpha2.AddToScheme(scheme.Scheme)
	return scheme.Scheme
})

// install applies what UKS comes with, and the CRDs and RBAC that the provider ships.
func (s *Sandbox) install(ctx context.Context) error {
	if err := s.Apply(ctx, uks.Manifests); err != nil || s.options.Bare {
		return err
	}
	manifests := []string{"{apiVersion: v1, kind: Namespace, metadata: {name: karpenter}}"}
	crds, _ := fs.Glob(deploy.Manifests, deploy.CRDs)
	for _, name := range append(crds, deploy.RBAC) {
		content, err := deploy.Manifests.ReadFile(name)
		if err != nil {
			return err
		}
		manifests = append(manifests, string(content))
	}
	if err := s.Apply(ctx, strings.Join(manifests, "\n---\n")); err != nil {
		return err
	}
	// The CRDs take a moment to be served, and no pod is admitted before its namespace has a ServiceAccount.
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := errors.Join(
			s.Client.List(ctx, &karpv1.NodePoolList{}), s.Client.List(ctx, &karpv1.NodeClaimList{}), s.Client.List(ctx, &v1alpha2.UpCloudNodeClassList{}),
			s.Client.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{}),
		)
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
}

// Apply does what `kubectl apply --server-side` does with YAML documents. Unknown fields are errors.
func (s *Sandbox) Apply(ctx context.Context, manifests string) error {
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
		if namespaced, _ := s.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
			object.SetNamespace(corev1.NamespaceDefault)
		}
		if err := s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("sandbox"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// ApplyExample applies one of the manifests in deploy/examples.
func (s *Sandbox) ApplyExample(ctx context.Context, name string) error {
	manifests, err := deploy.Manifests.ReadFile("examples/" + name)
	if err != nil {
		return err
	}
	return s.Apply(ctx, string(manifests))
}
