package scenarios

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

func TestTheFluxManifestsMatchTheFluxAPITypes(t *testing.T) {
	var source sourcev1.GitRepository
	var crds, controller helmv2.HelmRelease
	for name, object := range map[string]any{"source": &source, "crds": &crds, "controller": &controller} {
		require.NoError(t, yaml.UnmarshalStrict([]byte(readFile(t, "deploy/flux/"+name+".yaml")), object))
	}

	assert.Equal(t, sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind), source.GroupVersionKind())
	assert.Equal(t, crds.Name, controller.Spec.DependsOn[0].Name)
	for _, release := range []helmv2.HelmRelease{crds, controller} {
		assert.Equal(t, helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind), release.GroupVersionKind())
		assert.Equal(t, source.Name, release.Spec.Chart.Spec.SourceRef.Name)
		assert.FileExists(t, filepath.Join(repository, release.Spec.Chart.Spec.Chart, "Chart.yaml"))
	}
}

func TestTheDocsListEveryChartValueAndMetric(t *testing.T) {
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "deploy/charts/karpenter-upcloud/values.yaml")), &values))
	manual := readFile(t, "docs/values.md")
	for key, value := range values {
		assert.Contains(t, manual, "`"+key)
		if nested, isMap := value.(map[string]any); isMap && (key == "config" || strings.HasPrefix(key, "node") && key != "nodeSelector") {
			for inner := range nested {
				assert.Contains(t, manual, "`"+key+"."+inner)
			}
		}
	}
	metrics := regexp.MustCompile(`(?:Counter\{|newGauge\()"(\w+)"`).FindAllStringSubmatch(readFile(t, "ports/telemetry.go"), -1)
	require.NotEmpty(t, metrics)
	for _, name := range metrics {
		assert.Contains(t, readFile(t, "docs/observability.md"), "`"+name[1])
	}
}

func TestTheWorkflowsAndChartsPassTheirLinters(t *testing.T) {
	t.Parallel()
	run(t, repository, tool(t, "actionlint"), ".github/workflows/ci.yaml", ".github/workflows/release.yaml")
	run(t, repository, tool(t, "helm"), "lint", "--strict", "deploy/charts/karpenter-upcloud-crd")
	run(t, repository, tool(t, "helm"), "lint", "--strict", "deploy/charts/karpenter-upcloud",
		fmt.Sprintf("--set=config.clusterUUID=%s,config.auth.token=ucat_x,nodePool.enabled=true,nodeClass.enabled=true", upcloudtest.ClusterID))
}
