package preview_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection/connectiontest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

const poolText = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec: {%s template: {spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %s}}}}`

// previewOf takes a cluster with no nodes, and adds the DNS Service to its objects.
func previewOf(t *testing.T, manifests string, objects ...client.Object) (*preview.Preview, error) {
	t.Helper()
	return previewIn(t, connectiontest.New(t, append(objects, dnsService())...), manifests)
}

func previewIn(t *testing.T, env *connectiontest.Environment, manifests string) (*preview.Preview, error) {
	t.Helper()
	ctx, err := core.WithDefaultOptions(t.Context())
	require.NoError(t, err)
	set, err := manifest.Read([]string{"-"}, strings.NewReader(manifests))
	require.NoError(t, err)
	edits, err := validate.LoadEdits(ctx, set)
	require.NoError(t, err)
	c := preview.Config{Settings: edits.ApplyTo(config.Settings{ClusterID: upcloudtest.ClusterID}), Cluster: env.Cluster}
	c.Catalog, c.Resolver = dependencies.ControllerCatalog(env.UpCloud, c.Settings, c.Cluster)
	return preview.Make(ctx, c, edits)
}

func TestAnEditThatCouldNotWorkIsAnError(t *testing.T) {
	for manifests, want := range map[string]string{
		fmt.Sprintf(poolText, "default", "", "missing"):                                 "UpCloudNodeClass missing, which does not exist",
		fmt.Sprintf(poolText, "default", "replicas: 1,", "default"):                     "cannot gain or lose spec.replicas",
		"nodeClass: {enabled: true, spec: {planFilter: {families: [UNKNOWN]}}}":         "would not be Ready",
		"config: {clusterUUID: '', templateUUID: 01000000-0000-4000-8000-00000000dead}": "would not be Ready",
	} {
		_, err := previewOf(t, manifests, testenv.NodeClass(), testenv.NodePool())

		assert.ErrorContains(t, err, want, manifests)
	}
}

func TestAPreviewRefusesTheKubeconfigOfAnotherCluster(t *testing.T) {
	class := testenv.NodeClass()
	class.Status.NetworkUUID = "another"

	_, err := previewOf(t, "", class)

	assert.ErrorContains(t, err, "different clusters")
}

func TestAPreviewWarnsOfWhatItLeavesOut(t *testing.T) {
	result, err := previewOf(t, fmt.Sprintf(poolText, "renamed", "", "default"), testenv.NodeClass(), testenv.NodePool(), testenv.PendingPod("web"))

	require.NoError(t, err)
	assert.Equal(t, []string{"Pending pods are not counted. They may get more nodes.", "NodePool renamed is new. The NodePools that exist stay."}, result.Warnings)
}

func dnsService() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}, Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.10"}}
}

func TestAPreviewOnlyWarnsWithoutTheRightToListWorkloads(t *testing.T) {
	env := connectiontest.New(t, dnsService(), testenv.NodeClass(), testenv.NodePool())
	env.Forbid(&corev1.ResourceQuotaList{})

	result, err := previewIn(t, env, fmt.Sprintf(poolText, "default", "", "default"))

	require.NoError(t, err)
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "forbidden")
}
