package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		runWorker()
	}
	m.Run()
}

const twoJobs = "start,end,cpu,memory,kind,name\n0,300,400,256,job,a\n900,1200,400,256,job,b\n"

func execute(t *testing.T, args ...string) (stdout, stderr string, _ error) {
	t.Helper()
	var out, messages strings.Builder
	cmd := newCommand()
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(twoJobs))
	cmd.SetOut(&out)
	cmd.SetErr(&messages)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), messages.String(), err
}

func write(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAllPoliciesAreComparedInATableAndAChart(t *testing.T) {
	t.Parallel()
	chart := filepath.Join(t.TempDir(), "bill.svg")

	stdout, stderr, err := execute(t, "--chart", chart, write(t, "<R&D>.csv", twoJobs))

	require.NoError(t, err)
	assert.Regexp(t, `^POLICY +BILL +OF STOCK .*
default +0.0089 EUR +50% +1 .*
stock +0.0179 EUR +100% +2 .*
stock-30m +0.0089 EUR +50% +1 .*
node-group +0.0298 EUR +167% +1 .*
$`, stdout)
	assert.Contains(t, stderr, "100% done")
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	var parsed struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &parsed))
	assert.Equal(t, "The fleet and the bill of <R&D>.csv", parsed.Texts[0])
	assert.Equal(t, 8, strings.Count(string(svg), "<polyline"))
}

func TestWrongUnitsAndRowsThatEndTooSoonArePointedOut(t *testing.T) {
	t.Parallel()

	_, stderr, err := execute(t, "--policy=stock", write(t, "a.csv", "start,end,cpu,memory,kind,name\n0,60,2,4,replica,a\n"))

	require.NoError(t, err)
	assert.Contains(t, stderr, "Check that cpu is in millicores")
	assert.Contains(t, stderr, "Under stock, 1 of the pods never ran. Their rows ended before a node was ready for them.")
}

// exported is as `kubectl get -o yaml` prints it, and names things that only its own account and cluster have.
const exported = `
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata: {name: mine, resourceVersion: "17", finalizers: [karpenter.k8s.upcloud/termination]}
spec: {templateUUID: 01000000-0000-4000-8000-000000000123, userData: "#!/bin/sh\nexit 1", planFilter: {families: [PREMIUM]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: monitoring}
spec: {template: {spec: {priorityClassName: mine, containers: [{name: agent, resources: {requests: {cpu: 900m}}}]}}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: mine}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: mine}
      requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [de-fra1]}]
      startupTaints: [{key: example.com/agent-not-ready, effect: NoSchedule}]
`

func TestTheUsersManifestsDecideThePlan(t *testing.T) {
	t.Parallel()

	stdout, _, err := execute(t, "--policy=default", "-ojson", "--manifests", write(t, "cluster.yaml", exported), "-")

	require.NoError(t, err)
	var result map[string]any
	require.NoError(t, json.Unmarshal([]byte(stdout), &result))
	// One hour of PREMIUM-2xCPU-4GB. A single core would do without the DaemonSet.
	assert.Subset(t, result, map[string]any{"bill": 0.0387, "servers": 1.0, "evictions": 0.0, "lostWorkShare": 0.0, "outages": 0.0})
	assert.InDelta(t, 72, result["waitMeanSeconds"], 2)
	assert.InDelta(t, 144, result["waitP95Seconds"], 4)
}

func TestAMistakeIsReportedBeforeAnySimulation(t *testing.T) {
	const pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: " +
		"{nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: other}, requirements: []}}, limits: {}}}"
	directory := filepath.Join(t.TempDir(), "bill.svg")
	require.NoError(t, os.Mkdir(directory, 0o700))
	for expected, args := range map[string][]string{
		"name one trace":                            {},
		"name a CSV file, or the built-in":          {"missing.csv"},
		`--policy "cheap" is unknown`:               {"--policy=cheap", "web"},
		`--output "yaml" is unknown`:                {"-oyaml", "web"},
		"--seed is for the built-in loads":          {"--seed=2", "-"},
		"unknown flag: --polcy; see --help":         {"--polcy=stock", "web"},
		"standard input is named twice":             {"--manifests=-", "-"},
		"is for the policy node-group":              {"--policy=stock", "--node-group-plan=TINY", "web"},
		"is a directory; name a file":               {"--chart", directory, "web"},
		"end its name with .svg":                    {"--chart=bill.png", "web"},
		`there is no directory "missing"`:           {"--chart=missing/bill.svg", "web"},
		`the catalog has no plan "TINY"`:            {"--node-group-plan=TINY", "web"},
		"the manifests have no NodePool":            {"--manifests", write(t, "a.yaml", "{apiVersion: v1, kind: Secret}"), "web"},
		"a.yaml:1: NodePool/a spec.limit: there is": {"--manifests", write(t, "a.yaml", strings.Replace(pool, "limits", "limit", 1)), "web"},
		`names the UpCloudNodeClass "other"`:        {"--manifests", write(t, "a.yaml", exported+"---\n"+pool), "web"},
	} {
		_, stderr, err := execute(t, args...)

		require.ErrorContains(t, err, expected)
		assert.Empty(t, stderr)
	}
}

// Kubernetes' own module must not change what the controller is built from.
func TestTheControllerHasTheSameModulesAsInARelease(t *testing.T) {
	modulesIn := func(dir string) []string {
		const wiring = "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/wiring"
		list := exec.CommandContext(t.Context(), "go", "list", "-C", dir, "-deps", "-f", "{{with .Module}}{{.Path}}@{{.Version}}{{end}}", wiring)
		list.Env = append(os.Environ(), "GOWORK=off")
		output, err := list.Output()
		require.NoError(t, err)
		modules := slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
		return slices.DeleteFunc(modules, func(module string) bool { return strings.Contains(module, "karpenter-provider-upcloud") })
	}

	assert.Equal(t, modulesIn("../../../.."), modulesIn("."), "run `go get` in the module that is behind")
}
