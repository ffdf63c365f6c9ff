package workloads_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/workloads"
)

const (
	podSpec  = "{containers: [{name: c, resources: {requests: {cpu: 1}}}]}"
	template = "{spec: " + podSpec + "}"
)

// object has the name a. The rest is its other fields, in which POD and TEMPLATE stand for a pod's spec and template.
func object(kind, rest string) string {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	if !strings.Contains(rest, "metadata:") {
		rest += ", metadata: {name: a}"
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, %s}\n", apiVersion, kind, strings.NewReplacer("TEMPLATE", template, "POD", podSpec).Replace(rest))
}

func deployment(replicas int) string {
	return object("apps/v1 Deployment", fmt.Sprintf("spec: {replicas: %d, template: TEMPLATE}", replicas))
}

func podOf(name, ownerKind, node string) string {
	return object("v1 Pod", fmt.Sprintf(`metadata: {name: %s, ownerReferences: [{kind: %s, name: owner, controller: true}]}, spec: {nodeName: %s,
  containers: [{name: c, resources: {requests: {cpu: 1}}}],
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[3]s]}]}]}}}}`, name, ownerKind, node))
}

func read(t *testing.T, text string, atMaximum bool) *workloads.Workloads {
	t.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(text))
	require.NoError(t, err)
	require.Empty(t, set.Problems)
	w, err := workloads.Read(set.Documents, atMaximum)
	require.NoError(t, err)
	return w
}

func TestEachKindGivesItsPods(t *testing.T) {
	const (
		ray      = "{enableInTreeAutoscaling: true, headGroupSpec: {template: TEMPLATE}, workerGroupSpecs: [{minReplicas: 2, maxReplicas: 4, numOfHosts: 2, template: TEMPLATE}]}"
		requests = "resources: {requests: {cpu: 1}}"
	)
	buffer := func(spec string) string {
		return object("autoscaling.x-k8s.io/v1beta1 CapacityBuffer", "spec: {"+spec+"}")
	}
	podTemplate := object("v1 PodTemplate", "template: TEMPLATE")
	for text, want := range map[string][2]int{
		object("keda.sh/v1alpha1 ScaledJob", "spec: {minReplicaCount: 3, maxReplicaCount: 5, jobTargetRef: {parallelism: 2, template: TEMPLATE}}"):   {6, 10},
		object("leaderworkerset.x-k8s.io/v1 LeaderWorkerSet", "spec: {replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: TEMPLATE}}"):      {8, 8},
		object("jobset.x-k8s.io/v1alpha2 JobSet", "spec: {replicatedJobs: [{replicas: 2, template: {spec: {parallelism: 3, template: TEMPLATE}}}]}"): {6, 6},
		object("ray.io/v1 RayCluster", "spec: "+ray):                                                                                                                                                     {5, 9},
		object("ray.io/v1 RayService", "spec: {rayClusterConfig: "+ray+"}"):                                                                                                                              {5, 9},
		object("postgresql.cnpg.io/v1 Cluster", "spec: {instances: 3, affinity: {podAntiAffinityType: required}, "+requests+"}"):                                                                         {3, 3},
		object("monitoring.coreos.com/v1 Prometheus", "spec: {replicas: 2, shards: 2, containers: [{name: prometheus, image: x}], "+requests+"}"):                                                        {4, 4},
		object("monitoring.coreos.com/v1 Alertmanager", "spec: {replicas: 3, "+requests+"}"):                                                                                                             {3, 3},
		deployment(0) + object("argoproj.io/v1alpha1 Rollout", "spec: {replicas: 5, workloadRef: {kind: Deployment, name: a}}, status: {conditions: [{type: Completed, status: 'True'}]}"):               {5, 5},
		deployment(1) + object("autoscaling/v2 HorizontalPodAutoscaler", "spec: {minReplicas: 2, maxReplicas: 7, scaleTargetRef: {kind: Deployment, name: a}}"):                                          {2, 7},
		deployment(1) + object("keda.sh/v1alpha1 ScaledObject", "spec: {minReplicaCount: 4, scaleTargetRef: {name: a}}"):                                                                                 {4, 100},
		deployment(0) + object("autoscaling/v2 HorizontalPodAutoscaler", "spec: {minReplicas: 2, maxReplicas: 7, scaleTargetRef: {kind: Deployment, name: a}}"):                                          {0, 0},
		deployment(1) + object("keda.sh/v1alpha1 ScaledObject", "metadata: {annotations: {autoscaling.keda.sh/paused-replicas: '20'}}, spec: {scaleTargetRef: {name: a}}"):                               {20, 20},
		deployment(5) + object("argoproj.io/v1alpha1 Rollout", "spec: {replicas: 5, workloadRef: {kind: Deployment, name: a, scaleDown: onsuccess}}"):                                                    {5, 5},
		object("monitoring.coreos.com/v1 Prometheus", "spec: {replicas: 2, "+requests+"}") + strings.Replace(podOf("p", "StatefulSet", "n1"), "name: owner", "name: prometheus-a", 1):                    {1, 1},
		object("batch/v1 CronJob", "spec: {suspend: true}") + object("batch/v1 Job", "metadata: {name: a-1, ownerReferences: [{kind: CronJob, name: a, controller: true}]}, spec: {template: TEMPLATE}"): {1, 1},
		podTemplate + buffer("podTemplateRef: {name: a}, replicas: 6"):                                                                                                                                   {6, 6},
		podTemplate + buffer("podTemplateRef: {name: a}, replicas: 6, limits: {cpu: 4}"):                                                                                                                 {4, 4},
		podTemplate + buffer("podTemplateRef: {name: a}, limits: {cpu: 9}"):                                                                                                                              {9, 9},
		deployment(10) + buffer("scalableRef: {kind: Deployment, name: a}, percentage: 25"):                                                                                                              {13, 13},
	} {
		for i, atMaximum := range []bool{false, true} {
			w := read(t, text, atMaximum)

			assert.Empty(t, w.Warnings, text)
			assert.Equal(t, int64(want[i]), new(resources.RequestsForPods(w.Pods...)).Cpu().Value(), text)
		}
	}
}

func TestWhatHasEndedCountsForNothing(t *testing.T) {
	for _, text := range []string{
		object("batch/v1 Job", "spec: {template: TEMPLATE}, status: {conditions: [{type: Failed, status: 'True'}]}"),
		object("batch/v1 Job", "spec: {template: TEMPLATE}, status: {completionTime: '2026-01-01T00:00:00Z'}"),
		object("batch/v1 CronJob", "spec: {suspend: true, jobTemplate: {spec: {template: TEMPLATE}}}"),
		object("v1 Pod", "spec: POD, status: {phase: Failed}"),
		object("v1 Pod", "spec: POD, metadata: {name: a, deletionTimestamp: '2026-01-01T00:00:00Z'}"),
		object("v1 Pod", "spec: POD, metadata: {name: a, annotations: {helm.sh/hook: test}}"),
		podOf("static", "Node", "n1"),
	} {
		assert.Empty(t, read(t, text, false).Pods, text)
	}
}

func TestWhatMayMakeOrScalePodsAndIsNotCountedGetsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		object("apps/v1 Deployment", "spec: {replica: 20, template: TEMPLATE}"):                           `unknown field "spec.replica"`,
		object("v1 Pod", "spec: {containers: [{name: c, resources: {requests: {memory: 512m}}}]}"):        "write the unit",
		object("kafka.strimzi.io/v1 KafkaNodePool", "spec: {}"):                                           "may make or scale pods",
		object("autoscaling.k8s.io/v1 VerticalPodAutoscaler", "spec: {}"):                                 "may make or scale pods",
		object("extensions/v1beta1 Deployment", "spec: {}"):                                               `has no kind "Deployment"`,
		object("argoproj.io/v1alpha1 Rollout", "spec: {workloadRef: {kind: Deployment, name: b}}"):        "the input has no Deployment default/b",
		object("keda.sh/v1alpha1 ScaledObject", "spec: {scaleTargetRef: {name: b}}"):                      "the input has no Deployment default/b",
		object("autoscaling.x-k8s.io/v1beta1 CapacityBuffer", "spec: {podTemplateRef: {name: b}}"):        "the input has no PodTemplate default/b",
		object("v1 LimitRange", "spec: {limits: [{type: Container, defaultRequests: {cpu: 1}}]}"):         "unknown field",
		object("apps/v1 Deployment", "spec: {replicas: 50, template: {spec: {containers: [{name: c}]}}}"): "request no CPU and no memory",
	} {
		warnings := read(t, text, false).Warnings
		require.Len(t, warnings, 1, text)
		require.ErrorContains(t, warnings[0], want)
	}
	harmless := object("v1 Service", "spec: {}") + object("monitoring.coreos.com/v1 ServiceMonitor", "spec: {}") +
		object("example.com/v1 Database", "metadata: {name: owner}") + podOf("p", "Database", "n1")
	w := read(t, harmless, false)
	assert.Empty(t, w.Warnings)
	assert.Regexp(t, "count only by.*Database default/owner", w.Notes)
}

func TestThePodsOfADaemonSetBecomeOneDaemonSetForEveryNode(t *testing.T) {
	w := read(t, podOf("a", "DaemonSet", "n1")+podOf("b", "DaemonSet", "n2")+podOf("c", "ReplicaSet", "n3"), false)

	assert.Len(t, w.Pods, 1)
	require.Len(t, w.Objects, 2)
	daemonSet, _ := w.Objects[0].(*appsv1.DaemonSet)
	assert.Nil(t, daemonSet.Spec.Template.Spec.Affinity)
	assert.Regexp(t, "may be counted on too many nodes.*DaemonSet default/owner", w.Notes[0])
}

func TestLimitRangesAndRuntimeClassesApply(t *testing.T) {
	w := read(t, object("v1 Pod", "spec: {runtimeClassName: a, containers: [{name: c}]}")+
		object("v1 LimitRange", "spec: {limits: [{type: Container, defaultRequest: {cpu: 500m}}]}")+
		object("node.k8s.io/v1 RuntimeClass", "handler: kata, overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {runtime: kata}}"), false)

	assert.Empty(t, w.Warnings)
	assert.Equal(t, "750m", new(resources.RequestsForPods(w.Pods...)).Cpu().String())
	assert.Equal(t, map[string]string{"runtime": "kata"}, w.Pods[0].Spec.NodeSelector)
}

func TestAssumptionsAreNoted(t *testing.T) {
	cronJob := object("batch/v1 CronJob", "spec: {jobTemplate: {spec: {template: TEMPLATE}}}")
	cilium := object("apps/v1 DaemonSet", "metadata: {name: cilium, namespace: kube-system}, spec: {template: TEMPLATE}")

	assert.Regexp(t, "always ran: CronJob default/a.*UKS's own DaemonSets", read(t, cronJob, false).Notes)
	assert.Empty(t, read(t, deployment(1)+cilium, false).Notes)
}

func TestPriorityClassesApply(t *testing.T) {
	classes := object("scheduling.k8s.io/v1 PriorityClass", "metadata: {name: urgent}, value: 7") +
		object("scheduling.k8s.io/v1 PriorityClass", "metadata: {name: usual}, value: 3, globalDefault: true")
	for spec, want := range map[string]int32{
		"priorityClassName: urgent":                  7,
		"priorityClassName: urgent, priority: 9":     9,
		"priorityClassName: ''":                      3,
		"priorityClassName: system-cluster-critical": 2_000_000_000,
		"priorityClassName: missing":                 0,
	} {
		w := read(t, object("v1 Pod", "spec: {"+spec+", containers: [{name: c, resources: {requests: {cpu: 1, memory: 1Gi}}}]}")+classes, false)

		assert.Empty(t, w.Warnings, spec)
		assert.Equal(t, &want, w.Pods[0].Spec.Priority, spec)
	}
}
