package cli

import (
	"context"
	"errors"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// Manifests is the objects in a user's files that decide which nodes are launched, and what each must hold.
type Manifests struct {
	NodePools   []*karpv1.NodePool
	NodeClasses []*v1alpha2.UpCloudNodeClass
	DaemonSets  []*appsv1.DaemonSet
	LimitRanges []*corev1.LimitRange
}

// ReadManifests reads files as the commands do, for the simulator. It fails for what the API server would refuse.
func ReadManifests(ctx context.Context, paths []string, stdin io.Reader) (m Manifests, _ error) {
	core.SetGlobals()
	set, err := manifest.Read(paths, stdin)
	if err != nil {
		return m, err
	}
	edits, err := validate.LoadEdits(ctx, set)
	if err != nil {
		return m, err
	}
	for _, pool := range edits.Pools {
		m.NodePools = append(m.NodePools, pool.NodePool)
	}
	for _, class := range edits.Classes {
		m.NodeClasses = append(m.NodeClasses, class.UpCloudNodeClass)
	}
	for _, doc := range set.Documents {
		switch doc.GroupVersionKind() {
		case appsv1.SchemeGroupVersion.WithKind("DaemonSet"):
			err = errors.Join(err, appendDecoded(&m.DaemonSets, doc))
		case corev1.SchemeGroupVersion.WithKind("LimitRange"):
			err = errors.Join(err, appendDecoded(&m.LimitRanges, doc))
		}
	}
	return m, err
}

func appendDecoded[T any](objects *[]*T, doc manifest.Document) error {
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(doc.Object, object); err != nil {
		return doc.Problem(manifest.Error, "", err.Error(), "correct that value")
	}
	*objects = append(*objects, object)
	return nil
}
