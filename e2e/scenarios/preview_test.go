package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

type previewed struct {
	Nodes []struct {
		Name   string
		Fields []string
	}
	PerHourAfter float64
	OptIn        struct{ PerHour float64 }
}

// preview passes no file if manifests is empty.
func (c *cluster) preview(manifests string) (result previewed) {
	c.t.Helper()
	cmd := c.command("preview", "-o", "json")
	if manifests != "" {
		cmd.Args = append(cmd.Args, "-")
		cmd.Stdin = strings.NewReader(manifests)
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(c.t, err, stderr.String())
	require.NoError(c.t, json.Unmarshal(output, &result))
	return result
}

func (c *cluster) nodeNames() sets.Set[string] {
	names := sets.New[string]()
	for _, claim := range c.claims() {
		names.Insert(claim.Status.NodeName)
	}
	return names
}

func TestPreviewNamesExactlyTheNodesThatAnEditReplaces(t *testing.T) {
	long(t)
	t.Parallel()
	const whenEmpty = "disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 0s, budgets: [{nodes: 50%}]}"
	const cores = "{key: " + v1alpha2.LabelCPU + ", operator: "
	edited := func(p pool) string {
		p.spec = cmp.Or(p.spec, whenEmpty)
		return p.manifest()
	}
	for name, edit := range map[string]struct {
		manifests, field string
		replaces         int
	}{
		"kubelet":       {classManifest("default", "kubelet: {maxPods: 50}"), "spec.kubelet.maxPods", 4},
		"user data":     {classManifest("default", `userData: "#!/bin/sh\ntrue"`), "spec.userData", 4},
		"disk size":     {classManifest("default", "storage: {size: 200}"), "spec.storage", 1},
		"plan filter":   {classManifest("default", "planFilter: {maxCPU: 4}"), "spec.planFilter", 1},
		"server labels": {classManifest("default", "serverLabels: {team: shop}"), "", 0},
		"pool labels":   {edited(pool{labels: "team: shop"}), "spec.template.metadata.labels", 4},
		"expiry":        {edited(pool{template: "expireAfter: 100h"}), "spec.template.spec.expireAfter", 4},
		"requirements":  {edited(pool{requirements: cores + "Gt, values: ['4']}"}), "spec.template.spec.requirements", 3},
		"limits":        {edited(pool{spec: "limits: {cpu: 500}, " + whenEmpty}), "", 0},
		"policy":        {edited(pool{spec: allAtOnce}), "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, setup{})
			c.startFleetToEdit(pool{spec: whenEmpty})
			before := c.nodeNames()

			result := c.preview(edit.manifests)
			_, exit := c.cli(edit.manifests, "preview", "--exit-code", "-")
			named := sets.New[string]()
			for _, node := range result.Nodes {
				named.Insert(node.Name)
				assert.Equal(t, edit.field, strings.Join(node.Fields, ","))
			}
			assert.Len(t, named, edit.replaces)
			assert.Equal(t, min(1, edit.replaces), exit)

			c.apply(edit.manifests)
			c.await("the named nodes to be replaced", func() bool { return !c.nodeNames().HasAny(named.UnsortedList()...) })
			c.awaitSettled()
			c.awaitDisruptionRounds(2)
			assert.Equal(t, sets.List(named), sets.List(before.Difference(c.nodeNames())))
			assert.InEpsilon(t, result.PerHourAfter, c.Cloud.Bill().CentsPerHour/100, 0.1)
			t.Logf("%s: preview over bill %.3f", name, 100*result.PerHourAfter/c.Cloud.Bill().CentsPerHour)
			if edit.field != "" {
				assert.Contains(t, c.awaitEvent("DriftDetected").Message, edit.field)
			}
		})
	}
}

// startFleetToEdit launches two small nodes, one of four cores, and one large node whose pods would be cheaper on small ones.
func (c *cluster) startFleetToEdit(p pool) {
	c.applyClass("")
	stock := p
	stock.annotations = stockPacking
	c.applyPool(stock)
	c.createAsOneBatch([]shape{{3800, 2048, 4}})
	c.startController()
	c.awaitRunning("app0", 4)
	c.applyPool(p)
	c.create(testbed.Apart(testbed.Deployment("web", 2, "cpu=1500m", "memory=512Mi")))
	c.awaitRunning("web", 2)
	c.create(testbed.Deployment("api", 1, "cpu=3", "memory=4Gi"))
	c.awaitRunning("api", 1)
	c.awaitSettled()
	c.t.Log(c.bought())
}

func TestPreviewReadsHelmValuesAsTheChartRendersThem(t *testing.T) {
	long(t)
	c := start(t, setup{})
	const base = requiredValues + "\nnodeClass: {enabled: true%s}\nnodePool: {enabled: true%s}\n"
	render := func(values string) string {
		return run(t, repository, tool(t, "helm"), "template", controllerChart, "--values", valuesFile(t, values),
			"--show-only", "templates/nodeclass.yaml", "--show-only", "templates/nodepool.yaml")
	}
	c.apply(render(fmt.Sprintf(base, "", "")))
	c.create(testbed.Apart(testbed.Deployment("web", 2, "cpu=1500m")))
	c.awaitRunning("web", 2)
	c.awaitSettled()

	for values, replaces := range map[string]int{
		fmt.Sprintf(base, "", ""):                                               0,
		fmt.Sprintf(base, "", ", limits: {cpu: 64}"):                            0,
		fmt.Sprintf(base, "", ", expireAfter: 100h"):                            2,
		fmt.Sprintf(base, "", ", excludeFamilies: [STARTER]"):                   2,
		fmt.Sprintf(base, ", spec: {kubelet: {maxPods: 50}}", ""):               2,
		fmt.Sprintf(base, "", ", name: other"):                                  0,
		fmt.Sprintf(base, ", annotations: {team: shop}", ""):                    0,
		fmt.Sprintf(base, "", ", labels: {team: shop}"):                         2,
		fmt.Sprintf(base, "", ", terminationGracePeriod: 1h"):                   2,
		fmt.Sprintf(base, "", ", taints: [{key: a, effect: PreferNoSchedule}]"): 2,
	} {
		result := c.preview(values)
		assert.Len(t, result.Nodes, replaces, values)
		assert.Equal(t, c.preview(render(values)), result, values)
	}
}
