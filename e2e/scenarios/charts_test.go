package scenarios

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

const (
	controllerChart = "deploy/charts/karpenter-upcloud"
	crdChart        = "deploy/charts/karpenter-upcloud-crd"
	syncOptions     = "argocd.argoproj.io/sync-options"
	// requiredValues is the inside of a YAML flow mapping.
	requiredValues = "config: {clusterUUID: " + upcloudtest.ClusterID + ", auth: {existingSecret: token}}"
)

func valuesFile(t *testing.T, values string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte(values), 0o600))
	return file
}

// renderChart returns the objects of a chart by their kind.
func renderChart(t *testing.T, chart, values string) map[string][]unstructured.Unstructured {
	t.Helper()
	rendered := run(t, repository, tool(t, "helm"), "template", "karpenter-upcloud", chart, "--namespace=karpenter", "--values", valuesFile(t, values))
	objects := map[string][]unstructured.Unstructured{}
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(rendered, -1) {
		var object unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(document), &object.Object))
		if object.GetKind() != "" {
			objects[object.GetKind()] = append(objects[object.GetKind()], object)
		}
	}
	return objects
}

func TestArgoCDMayNotDeleteThePoolsTheClassOrTheCRDs(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		"":                      "Prune=false,Delete=false",
		"PruneLast=true":        "PruneLast=true,Prune=false,Delete=false",
		"A=true, Prune=confirm": "A=true, Prune=confirm,Delete=false",
	} {
		annotations := "{}"
		if given != "" {
			annotations = fmt.Sprintf("{%s: %q}", syncOptions, given)
		}
		objects := renderChart(t, controllerChart, fmt.Sprintf("{%s, nodeClass: {enabled: true, annotations: %s}, nodePool: {enabled: true, annotations: %[2]s}}", requiredValues, annotations))
		objects["CustomResourceDefinition"] = renderChart(t, crdChart, "commonAnnotations: "+annotations)["CustomResourceDefinition"]

		for kind, count := range map[string]int{"NodePool": 1, "UpCloudNodeClass": 1, "CustomResourceDefinition": 5} {
			require.Len(t, objects[kind], count)
			for _, object := range objects[kind] {
				assert.Equal(t, want, object.GetAnnotations()[syncOptions], object.GetName())
				assert.Equal(t, "keep", object.GetAnnotations()["helm.sh/resource-policy"], object.GetName())
			}
		}
	}
	assert.NotContains(t, renderChart(t, crdChart, "keep: false")["CustomResourceDefinition"][0].GetAnnotations(), syncOptions)
}

func TestTheArgoCDApplicationRendersBothChartsWithTheUninstallCheck(t *testing.T) {
	t.Parallel()
	var application struct {
		Spec struct {
			Sources []struct {
				Path string
				Helm struct{ ValuesObject map[string]any }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "deploy/argocd/application.yaml")), &application))
	require.Len(t, application.Spec.Sources, 2)
	crds := application.Spec.Sources[0]
	controller := application.Spec.Sources[1]
	values := controller.Helm.ValuesObject
	require.NoError(t, unstructured.SetNestedField(values, upcloudtest.ClusterID, "config", "clusterUUID"))
	require.NoError(t, unstructured.SetNestedField(values, "karpenter-upcloud", "image", "repository"))
	text, err := yaml.Marshal(values)
	require.NoError(t, err)

	objects := renderChart(t, controller.Path, string(text))

	assert.NotEmpty(t, renderChart(t, crds.Path, "")["CustomResourceDefinition"])
	assert.NotEmpty(t, objects["NodePool"])
	require.Len(t, objects["Job"], 1)
	assert.Equal(t, "pre-delete", objects["Job"][0].GetAnnotations()["helm.sh/hook"])
	assert.NotContains(t, fmt.Sprint(objects), "argocd.argoproj.io/hook", "with any hook of its own, Argo CD ignores Helm's")
}

func TestBothChartsWorkAsSubchartsWithACondition(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(parent, "charts"), os.DirFS(filepath.Join(repository, "deploy/charts"))))
	require.NoError(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [
  {name: karpenter-upcloud, version: "*", condition: karpenter-upcloud.enabled},
  {name: karpenter-upcloud-crd, version: "*", condition: karpenter-upcloud-crd.enabled}]}`), 0o600))

	for _, c := range []struct{ controller, crds bool }{{true, true}, {true, false}, {false, true}} {
		objects := renderChart(t, parent, fmt.Sprintf("{global: {team: a}, karpenter-upcloud: {enabled: %t, %s}, karpenter-upcloud-crd: {enabled: %t}}", c.controller, requiredValues, c.crds))
		assert.Equal(t, c.controller, len(objects["Deployment"]) > 0)
		assert.Equal(t, c.crds, len(objects["CustomResourceDefinition"]) > 0)
	}
}

func TestAChartWithNoParentRefusesToBeDisabled(t *testing.T) {
	t.Parallel()
	for chart, values := range map[string]string{controllerChart: "{enabled: false, " + requiredValues + "}", crdChart: "enabled: false"} {
		output, err := exec.CommandContext(t.Context(), tool(t, "helm"), "template", filepath.Join(repository, chart), "--values", valuesFile(t, values)).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), "only as the condition of a parent chart")
	}
}

func TestTheNetworkPolicyOpensTheMetricsPortOnlyToTheNamedPeers(t *testing.T) {
	t.Parallel()
	assert.Empty(t, renderChart(t, controllerChart, "{"+requiredValues+"}")["NetworkPolicy"])
	for peers, want := range map[string]map[string]int{
		"[]": {"health": 0},
		"[{namespaceSelector: {matchLabels: {team: monitoring}}}]": {"health": 0, "metrics": 1},
	} {
		objects := renderChart(t, controllerChart, fmt.Sprintf("{%s, networkPolicy: {enabled: true, metricsFrom: %s}}", requiredValues, peers))
		require.Len(t, objects["NetworkPolicy"], 1)
		var policy networkingv1.NetworkPolicy
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects["NetworkPolicy"][0].Object, &policy, true))

		peersByPort := map[string]int{}
		for _, rule := range policy.Spec.Ingress {
			peersByPort[rule.Ports[0].Port.String()] = len(rule.From)
		}
		assert.Equal(t, want, peersByPort)
	}
}

func TestTheSpendLimitAndTheTrustedCAReachTheController(t *testing.T) {
	t.Parallel()
	values := fmt.Sprintf("{trustedCAConfigMap: proxy-ca, config: {clusterUUID: %s, auth: {existingSecret: token}, spendLimit: 2.5}}", upcloudtest.ClusterID)

	deployment, err := yaml.Marshal(renderChart(t, controllerChart, values)["Deployment"][0].Object)

	require.NoError(t, err)
	assert.Regexp(t, `name: UPCLOUD_SPEND_LIMIT\s+value: "2.5"`, string(deployment))
	assert.Regexp(t, `(?s)name: SSL_CERT_DIR\s+value: /etc/ssl/certs:/etc/trusted-ca.*mountPath: /etc/trusted-ca.*configMap:\s+name: proxy-ca`, string(deployment))
}
