package validate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

const (
	pool = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  limits: {cpu: 8}
  disruption: {consolidateAfter: 0s}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [STARTER]}
---
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata: {name: default}
spec: {}
`
	values = "config:\n  clusterUUID: " + upcloudtest.ClusterID + "\n  auth: {existingSecret: token}\n"
	family = "karpenter.k8s.upcloud/instance-family, operator: In, values: [STARTER]"
)

func check(t *testing.T, source dependencies.PriceOptions, text string) (lines []string) {
	t.Helper()
	ctx, err := core.WithDefaultOptions(t.Context())
	require.NoError(t, err)
	m, err := dependencies.ReadPrices(ctx, source)
	require.NoError(t, err)
	set, err := manifest.Read([]string{"-"}, strings.NewReader(text))
	require.NoError(t, err)
	for _, problem := range validate.Check(ctx, set, m).Problems {
		lines = append(lines, string(problem.Severity)+" "+problem.Error())
	}
	return lines
}

func TestEachMistakeGetsOneProblemWithItsLineAndFix(t *testing.T) {
	require.Empty(t, check(t, dependencies.PriceOptions{}, pool+"---\n"+values))
	for _, c := range [][3]string{
		{"  limits:", "  limit: 1\n  limits:", `error stdin:6: .*spec.limit: there is no such field; did you mean limits\?`},
		{"name: general", "name: general\n  annotations: {karpenter.k8s.upcloud/spend-limit: '2,50'}", `error stdin:5: .*is not an amount of money.*such as 2.50`},
		{"name: general", "name: general\n  annotations: {karpenter.k8s.upcloud/spend-limit: '0.001'}", `warning stdin:5: .*it allows no node`},
		{"  auth:", "  spendLimit: 2 EUR\n  auth:", `error .*config.spendLimit: it is not an amount of money.*such as 2.50`},
		{"name: general", "name: " + strings.Repeat("a", 64), `error stdin:4: .*over 63 characters`},
		{"karpenter.sh/v1\n", "karpenter.sh/v1beta1\n", `error stdin:1: .*use karpenter.sh/v1$`},
		{"kind: NodePool", "kind: Nodepool", `error stdin:2: .*did you mean NodePool\?`},
		{"instance-family", "instance-famly", `error stdin:12: .*did you mean karpenter.k8s.upcloud/instance-family\?`},
		{family, "node.kubernetes.io/instancetype, operator: Exists", `error stdin:12: .*did you mean node.kubernetes.io/instance-type\?`},
		{"kind: UpCloudNodeClass, name", "kind: EC2NodeClass, name", `error stdin:10: .*ignores the NodePool`},
		{"name: default}\n      req", "name: defaul}\n      req", `error stdin:10: .*did you mean default\?`},
		{"0s}", "0s, consolidationPolicy: Never}", `error stdin:7: .*set consolidateAfter: Never`},
		{"[STARTER]", "[STARTR]", `error stdin:12: .*no plan.*did you mean STARTER\?`},
		{"[STARTER]}", "[STARTER]}\n        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ['8']}", `error stdin:11: .*together`},
		{family, "node.kubernetes.io/instance-type, operator: In, values: [STARTER-2xCPU-4G]", `warning stdin:12: .*sample has no plan.*did you mean STARTER-2xCPU-4GB\?`},
		{family, "karpenter.k8s.upcloud/instance-gpu-model, operator: In, values: [NVIDIA-B200]", `warning stdin:12: .*no plan`},
		{"spec: {}", "spec: {kubeletArgs: [{key: kubeconfig, value: x}]}", `error stdin:17: .*kubeletArgs`},
		{"spec: {}", "spec: {labels: {karpenter.sh/nodepool: x}}", `error stdin:17: .*set by Karpenter`},
		{"  limits: {cpu: 8}\n", "", `warning stdin:5: .*spec.limits`},
		{"0s}", "50m}", `warning stdin:7: .*paid hour`},

		{family, "karpenter.sh/capacity-type, operator: In, values: [spot]", `warning stdin:11: .*only spot`},
		{"spec: {}", "spec: {labels: {team: a}}", `warning stdin:8: .*lacks the label team=a`},
		{"spec: {}", "spec: {taints: [{key: a, effect: NoSchedule}]}", `warning stdin:8: .*lacks the taint`},
		{"spec: {}", "spec: {storage: {size: 15}}", `warning stdin:17: .*bundled disk`},
		{"config:", "replicas: 1\nconfig:", `warning stdin:19: replicas`},
		{"config:", "resources: {requests: null}\nconfig:", `warning stdin:19: resources`},
		{"config:", "affinity: null\nconfig:", `warning stdin:19: affinity`},
		{"config:", "replica: 2\nconfig:", `error stdin:19: replica: .*did you mean replicas\?`},
		{"karpenter.sh/v1\n", "karpneter.sh/v1\n", `error stdin:1: .*use karpenter.sh/v1$`},
		{family, "karpenter.k8s.aws/instance-category, operator: Exists", `error stdin:12: .*another provider's`},
		{"In, values: [STARTER]", "NotIn, values: [starter]", `warning stdin:12: .*excludes nothing; did you mean STARTER\?`},
		{"{cpu: 8}", "{cpus: 8}", `warning stdin:6: .*limits nothing; did you mean cpu\?`},
		{"{cpu: 8}", "{cpu: 500m}", `warning stdin:6: .*allows no node`},
		{"name: general", "name: general\n  annotations: {karpenter.k8s.upcloud/paid-hours: 'false'}", `warning stdin:5: .*did you mean karpenter.k8s.upcloud/paid-hour\?`},
		{"name: general", "name: general\n  annotations: {karpenter.k8s.upcloud/rebalance: 'yes'}", `error stdin:5: .*not understood`},
		{"spec: {}", "spec: {kubelet: {maxPods: 500}}", `warning stdin:17: .*maxPods.*pod addresses`},
		{"spec: {}", "spec: {tags: {a: b}}", `error stdin:17: .*AWS.*use spec.serverLabels`},
		{"spec: {}", "spec: {blockDeviceMappings: []}", `error stdin:17: .*use spec.storage`},
		{"In, values: [STARTER]", "In, values: [STARTER, STARTER], minValues: 2", `error stdin:12: .*only 1 values`},
		{"0s}", "0s, budgets: [{nodes: '0', schedule: '99 99 * * *', duration: 1h}]}", `error stdin:7: .*schedule`},
		{"config:", "nodePool:\n  enabled: true\n  disruption: {consolidateAfter: 50m}\nconfig:", `warning stdin:21: nodePool.disruption.consolidateAfter`},
		{"config:", "nodeClass:\n  enabled: true\n  spec: {storge: {}}\nconfig:", `error stdin:21: nodeClass.spec.storge: .*did you mean storage`},
		{"config:", "nodePool:\n  enabled: true\n  excludeFamilies: [STARTER, CLOUDNATIVE, PREMIUM]\nconfig:", `error stdin:\d+: nodePool.*no plan.*; the plans have`},
		{"config:", "nodePool:\n  enabled: true\n  labels: {karpenter.sh/nodepool: a}\nconfig:", `error stdin:21: nodePool.labels`},
		{"config:", "nodePool:\n  enabled: true\n  taints: [{key: a b, effect: NoSchedule}]\nconfig:", `error stdin:21: nodePool.taints`},
		{"config:", "nodeClass:\n  enabled: true\n  plan: NOPE\nconfig:", `warning stdin:\d+: nodeClass.*NOPE`},
		{"spec: {}", "spec: {antiAffinity: true}", `warning stdin:17: .*antiAffinity has no effect`},
		{upcloudtest.ClusterID, "ucat_secret", `error stdin:20: config.clusterUUID: it does not match [^u]*;`},
		{"existingSecret: token", "existingSecret: token, token: ucat_secret", `error stdin:21: config.auth.token: .*refuses both`},
		{"existingSecret: token", "token: ucat_secret", `warning stdin:21: config.auth.token`},
	} {
		lines := check(t, dependencies.PriceOptions{}, strings.Replace(pool+"---\n"+values, c[0], c[1], 1))
		if assert.Len(t, lines, 1, c[1]) {
			assert.Regexp(t, c[2], lines[0])
			assert.NotContains(t, lines[0], "ucat_secret")
		}
	}
}

func TestAPlanMissingFromTheLiveCatalogIsAnError(t *testing.T) {
	_, client := testenv.Cloud(t, upcloudtest.Config{})

	lines := check(t, dependencies.PriceOptions{Client: client}, strings.Replace(pool, family, "node.kubernetes.io/instance-type, operator: In, values: [STARTER-2xCPU-4G]", 1))

	require.Len(t, lines, 1)
	assert.Regexp(t, `^error .*there is no plan`, lines[0])
}

func TestTwoNodePoolsWithTheSameNameAreBothChecked(t *testing.T) {
	assert.Len(t, check(t, dependencies.PriceOptions{}, strings.Replace(pool, "STARTER", "STARTR", 1)+"---\n"+pool), 1)
}

func TestOnlyStockPackingOnLargePlansGetsAWarning(t *testing.T) {
	large := strings.Replace(pool, "[STARTER]", "[CLOUDNATIVE]", 1)
	require.Empty(t, check(t, dependencies.PriceOptions{}, large))

	lines := check(t, dependencies.PriceOptions{}, strings.Replace(large, "  name: general\n", "  name: general\n  annotations: {karpenter.k8s.upcloud/pack-for-price: 'false'}\n", 1))

	require.Len(t, lines, 1)
	assert.Regexp(t, `warning stdin:5: .*largest plan.*remove the annotation .*pack-for-price`, lines[0])
}

func TestEachInvalidScheduleIsReported(t *testing.T) {
	const budget = "{nodes: '1', duration: 1h, schedule: '99 * * * *'}"

	lines := check(t, dependencies.PriceOptions{}, strings.Replace(pool, "0s}", "0s, budgets: ["+budget+", "+budget+"]}", 1))

	require.Len(t, lines, 2)
	assert.Contains(t, lines[1], "budgets[1].schedule")
}

func TestTheLastOfTwoNodeClassesWithTheSameNameAppliesAsWithKubectl(t *testing.T) {
	_, class, _ := strings.Cut(pool, "---\n")
	withDisk := strings.Replace(class, "spec: {}", "spec: {storage: {size: 80}}", 1)
	const warning = "NodePool general allows plans with a bundled disk"

	assert.NotContains(t, strings.Join(check(t, dependencies.PriceOptions{}, withDisk+"---\n"+pool), "\n"), warning)
	assert.Contains(t, strings.Join(check(t, dependencies.PriceOptions{}, pool+"---\n"+withDisk), "\n"), warning)
}
