package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
)

// globalScheme returns the global scheme, which is the only one that core registers its types in.
var globalScheme = sync.OnceValue(func() *runtime.Scheme {
	v1alpha2.AddToScheme(scheme.Scheme)
	return scheme.Scheme
})

// install applies the CRDs and RBAC that the provider ships.
func (s *Sandbox) install(ctx context.Context) error {
	if s.options.Bare {
		return nil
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
