package estimate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/estimate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/workloads"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
)

func workload(kind, name, spec, podSpec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, metadata: {name: %s}, spec: {%s template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s}}}}\n", kind, name, spec, podSpec)
}

func deployment(name string, replicas int, requests, podSpec string) string {
	return workload("apps/v1, kind: Deployment", name, fmt.Sprintf("replicas: %d,", replicas), "containers: [{name: c, resources: {requests: {"+requests+"}}}], "+podSpec)
}

func nodeAffinity(expression string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expression + "]}]}}}"
}

func pool(spec, requirements string) string {
	return "---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: mine}, spec: {" + spec +
		" template: {spec: {nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: x}, requirements: [" + requirements + "]}}}}\n"
}

func estimateOf(tb testing.TB, text string) (*estimate.Estimate, error) {
	tb.Helper()
	log.SetLogger(logr.Discard())
	ctx, err := core.WithDefaultOptions(tb.Context())
	require.NoError(tb, err)
	m, err := dependencies.ReadPrices(ctx, dependencies.PriceOptions{})
	require.NoError(tb, err)
	set, err := manifest.Read([]string{"-"}, strings.NewReader(text))
	require.NoError(tb, err)
	return estimate.Make(ctx, set, m, false)
}

func TestEstimatedNodes(t *testing.T) {
	const (
		one   = "containers: [{name: c, resources: {limits: {cpu: 3}}}]"
		apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}"
	)
	for name, c := range map[string]struct{ text, want string }{
		"requests default to limits, and replicas to 1": {workload("apps/v1, kind: StatefulSet", "a", "", one), "1 STARTER-4xCPU-8GB"},
		"a job runs no more than its completions":       {workload("batch/v1, kind: Job", "a", "parallelism: 5, completions: 2,", one), "2 STARTER-4xCPU-8GB"},
		"DaemonSet requests are counted": {
			deployment("a", 1, "cpu: 800m", "") + workload("apps/v1, kind: DaemonSet", "d", "", "containers: [{name: c, resources: {requests: {cpu: 500m}}}]"), "1 STARTER-2xCPU-2GB",
		},
		"a DaemonSet's requests from a LimitRange are counted": {
			deployment("a", 1, "cpu: 800m", "") + workload("apps/v1, kind: DaemonSet", "d", "", "containers: [{name: c}]") +
				"---\n{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 500m}}]}}", "1 STARTER-2xCPU-2GB",
		},
		"anti-affinity":              {deployment("a", 3, "cpu: 100m", apart), "3 STARTER-1xCPU-2GB"},
		"host ports":                 {workload("apps/v1, kind: Deployment", "a", "replicas: 2,", "hostNetwork: true, containers: [{name: c, ports: [{containerPort: 80}]}]"), "2 STARTER-1xCPU-2GB"},
		"a selector":                 {deployment("a", 1, "cpu: 100m", "nodeSelector: {karpenter.k8s.upcloud/instance-family: PREMIUM}"), "1 PREMIUM-1xCPU-2GB"},
		"the last duplicate is used": {deployment("a", 9, "cpu: 3", "") + deployment("a", 1, "cpu: 3", ""), "1 STARTER-4xCPU-8GB"},
		"a NodePool in any zone":     {deployment("a", 1, "cpu: 3", "") + pool("", "{key: topology.kubernetes.io/zone, operator: In, values: [de-fra1]}"), "1 STARTER-4xCPU-8GB"},
		"a static NodePool's nodes":  {pool("replicas: 2,", "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB]}"), "2 PREMIUM-2xCPU-4GB"},
		"only a static NodePool":     {deployment("a", 1, "cpu: 1", "") + pool("replicas: 5, limits: {nodes: 1},", "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB]}"), "1 PREMIUM-2xCPU-4GB"},
		"a pod's own limits":         {workload("apps/v1, kind: Deployment", "a", "", "resources: {limits: {cpu: 3}}, containers: [{name: c}]"), "1 STARTER-4xCPU-8GB"},
		"an autoscaler's minReplicas": {
			deployment("a", 1, "cpu: 3", "") + "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {minReplicas: 3, scaleTargetRef: {kind: Deployment, name: a}}}", "3 STARTER-4xCPU-8GB",
		},
		"pods that avoid Karpenter's nodes": {deployment("a", 1, "cpu: 3", "") + deployment("b", 2, "cpu: 3", nodeAffinity("{key: karpenter.sh/nodepool, operator: DoesNotExist}")), "1 STARTER-4xCPU-8GB"},
		// In its first round core counts each node at the NodePool's largest plan, and so plans only one.
		"rounds until stable": {deployment("a", 3, "cpu: 100m", apart) + pool("limits: {cpu: 4},", ""), "3 STARTER-1xCPU-2GB"},
		"what a Deployment owns is not counted twice": {
			deployment("a", 1, "cpu: 3", "") + "---\n{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {pod-template-hash: x1}, ownerReferences: [{kind: ReplicaSet, name: a-x1, controller: true}]}, spec: {" + one + "}}",
			"1 STARTER-4xCPU-8GB",
		},
	} {
		e, err := estimateOf(t, c.text)
		require.NoError(t, err, name)
		require.Len(t, e.Nodes, 1, name)
		assert.Equal(t, c.want, fmt.Sprint(e.Nodes[0].Count, " ", e.Nodes[0].Plan), name)
		assert.Empty(t, e.Unplaced, name)
	}
}

func TestUnschedulablePodsHaveAReason(t *testing.T) {
	e, err := estimateOf(t, deployment("gpu", 2, "nvidia.com/gpu: 1", "")+deployment("huge", 3, "cpu: 350", "")+deployment("web", 1, "cpu: 1", ""))

	require.NoError(t, err)
	require.Len(t, e.Unplaced, 2)
	assert.Contains(t, e.Unplaced[0].Reason, "GPU plans are offered only to a NodePool that asks")
	reason := `in NodePool default, no plan has enough resources for {"cpu":"350","pods":"1"} and the DaemonSets; ` +
		"change the pod's requests or affinity, or allow more plans in the NodePool"
	assert.Equal(t, estimate.Unplaced{Workload: "Deployment default/huge", Pods: 3, Reason: reason}, e.Unplaced[1])
	assert.Equal(t, 1, e.Nodes[0].Pods)
}

func TestAPodThatNoNodePoolSuitsGetsAdvice(t *testing.T) {
	for podSpec, want := range map[string]string{
		"nodeSelector: {group: shop}":                              "the label group=shop.*put it on a NodePool",
		nodeAffinity("{key: group, operator: In, values: [b, a]}"): "the label group=a or b.*put it on a NodePool",
		"nodeSelector: {kubernetes.io/arch: arm64}":                "none of the NodePool's plans has that",
		"nodeSelector: {topology.kubernetes.io/zone: de-fra1}":     "one zone.*set --zone",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: a}}}]}}": "needs a second zone",
	} {
		e, err := estimateOf(t, deployment("a", 2, "cpu: 1", podSpec))

		require.NoError(t, err)
		require.Len(t, e.Unplaced, 1, podSpec)
		assert.Regexp(t, want, e.Unplaced[0].Reason)
	}
}

func TestSharesCountOnlyTheDaemonSetsThatRunOnTheNode(t *testing.T) {
	onLargeNodes := workload("apps/v1, kind: DaemonSet", "d", "", "containers: [{name: c, resources: {requests: {cpu: 3}}}], "+
		nodeAffinity("{key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ['6']}"))

	e, err := estimateOf(t, deployment("a", 1, "cpu: 470m", "")+onLargeNodes)

	require.NoError(t, err)
	assert.InDelta(t, 0.5, e.Nodes[0].CPU, 0.001)
}

func TestABufferIsPackedLikePods(t *testing.T) {
	const buffer = "---\n{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: b}, spec: {scalableRef: {kind: Deployment, name: a}, replicas: 6}}"

	e, err := estimateOf(t, deployment("a", 0, "cpu: 3, memory: 4Gi", "")+buffer)

	require.NoError(t, err)
	assert.InDelta(t, 0.18, e.Cost.PerHour, 0.005)
}

func TestTheHabitsOfAWSCostNoMoreThanTheDefault(t *testing.T) {
	anySize := pool("limits: {cpu: 1000},", "{key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}")

	e, err := estimateOf(t, deployment("a", 12, "cpu: 400m, memory: 700Mi", "")+deployment("b", 3, "cpu: 2, memory: 9Gi", "")+anySize)

	require.NoError(t, err)
	assert.LessOrEqual(t, e.Cost.PerMonth, e.DefaultCost.PerMonth)
}

func TestUncountedInputGetsAWarning(t *testing.T) {
	good := deployment("a", 1, "cpu: 1", "")
	e, err := estimateOf(t, strings.Replace(good, "requests", "reqests", 1)+strings.Replace(good, "apps/v1", "example.com/v1", 1))

	require.NoError(t, err)
	require.Len(t, e.Warnings, 3)
	require.ErrorContains(t, e.Warnings[2], "request no CPU and no memory")
	require.ErrorContains(t, e.Warnings[0], "stdin:4: Deployment/a kind: it may make or scale pods")
	assert.ErrorContains(t, e.Warnings[1], `unknown field "spec.containers[0].resources.reqests"`)
}

func TestALimitThatLimitsNothingGetsAWarning(t *testing.T) {
	e, err := estimateOf(t, deployment("a", 1, "cpu: 1", "")+pool("limits: {cpus: 1},", ""))

	require.NoError(t, err)
	assert.Regexp(t, "limits nothing", e.Warnings)
}

func TestANodePoolWithStockPackingIsComparedWithTheDefault(t *testing.T) {
	stock := strings.Replace(pool("", ""), "metadata: {", "metadata: {annotations: {karpenter.k8s.upcloud/pack-for-price: 'false'}, ", 1)
	e, err := estimateOf(t, deployment("a", 10, "cpu: 3500m", "")+stock)

	require.NoError(t, err)
	assert.InDelta(t, 1.0500, e.Cost.PerHour, 1e-4)
	assert.InDelta(t, 700+6.10, e.Cost.PerMonth, 0.01, "the plan for 672 hours, and its disk and address for 730")
	assert.InDelta(t, 0.2976, e.DefaultCost.PerHour, 1e-4)
}

func TestNodesStayWithinTheControlPlanesNodeLimit(t *testing.T) {
	e, err := estimateOf(t, deployment("a", 600, "cpu: 1", ""))

	require.NoError(t, err)
	assert.Zero(t, e.NodeCap)
}

func TestBadWorkloadsAreRejectedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n" + deployment("a", workloads.MaxPods+1, "", ""):                   "stdin:3: Deployment/a spec.replicas: it brings the total above 50000 pods",
		deployment("a", -1, "", ""):                                           "spec.replicas: it is not a whole number",
		deployment("a", 1, "cpu: 1e99", ""):                                   "over 8Ti of cpu",
		deployment("a", 1, "cpu: 1", "") + pool("limits: {cpu: '1e99'},", ""): "too large to compute with",
		deployment("a", 1, "cpu: lots", ""):                                   "stdin:2: Deployment/a spec: quantities must match",
		deployment("a", 1, "cpu: -1", ""):                                     "negative amount of cpu",
		deployment("a", 1, "", nodeAffinity("{key: a, operator: Gt}")):        "needs exactly one value",
		"{apiVersion: apps/v1, kind: deployment, spec: {}}":                   `"apps/v1" has no kind "deployment"`,
		"{apiVersion: v1, kind: Deployment, spec: {}}":                        `"v1" has no kind "Deployment"`,
		"{apiVersion: apps/v1, knd: Deployment, spec: {}}":                    `has no kind ""`,
		"{apiVersion: v1, kind: Service}":                                     "the manifests run no pod",
	} {
		_, err := estimateOf(t, text)
		assert.ErrorContains(t, err, want)
	}
}

// BenchmarkEstimate reports what reading the manifests and our own steps add to core's scheduler.
func BenchmarkEstimate(b *testing.B) {
	for _, pods := range []int{1000, 10000} {
		b.Run(fmt.Sprint(pods, " pods"), func(b *testing.B) {
			text := deployment("a", pods*7/10, "cpu: 100m, memory: 256Mi", "") + deployment("b", pods/5, "cpu: 500m, memory: 1Gi", "") + deployment("c", pods/10, "cpu: 1, memory: 4Gi", "")
			var solving time.Duration
			for b.Loop() {
				e, err := estimateOf(b, text)
				require.NoError(b, err)
				solving += e.Solving
			}
			b.ReportMetric(100*float64(b.Elapsed()-solving)/float64(solving), "%added")
		})
	}
}
