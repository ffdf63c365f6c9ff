package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const (
	unprotected = v1alpha2.Group + "/protect-workloads: 'false'"
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// editedClass is the spec of a NodeClass that makes the nodes of an empty one drift.
	editedClass = "kubeletArgs: [{key: v, value: '3'}]"
)

// slowToStart returns a Deployment whose pods are Ready some time after they start.
func slowToStart(name string, replicas int32, readyAfter time.Duration, requests ...string) *appsv1.Deployment {
	d := testbed.Deployment(name, replicas, requests...)
	d.Spec.Template.Annotations = map[string]string{kubelet.ReadyAfterAnnotation: readyAfter.String()}
	return d
}

// fragileJob returns a Job that fails if one of its pods is evicted.
func fragileJob(name string, pods int32, runsFor time.Duration, requests ...string) *batchv1.Job {
	d := testbed.Deployment(name, pods, requests...)
	d.Spec.Template.Annotations = map[string]string{kubelet.RunForAnnotation: runsFor.String()}
	d.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: d.ObjectMeta, Spec: batchv1.JobSpec{
		Parallelism: &pods, Completions: &pods, BackoffLimit: new(int32(0)), Template: d.Spec.Template,
	}}
}

func (c *cluster) jobsThatAre(condition batchv1.JobConditionType) (names []string) {
	var jobs batchv1.JobList
	c.must(c.Client.List(c.t.Context(), &jobs))
	for _, job := range jobs.Items {
		if slices.ContainsFunc(job.Status.Conditions, func(each batchv1.JobCondition) bool { return each.Type == condition }) {
			names = append(names, job.Name)
		}
	}
	return names
}

func (c *cluster) awaitReady(name string, count int) (pods []corev1.Pod) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d of %s to be Ready", count, name), func() bool {
		pods = c.pods(name, testbed.Ready)
		return len(pods) == count
	})
	return pods
}

// runLargeNeighbour buys a server of four cores, with room for small pods beside the Deployment "neighbour". It returns the node.
func (c *cluster) runLargeNeighbour(p pool) string {
	c.t.Helper()
	c.applyClass("")
	c.applyPool(p)
	c.create(testbed.Deployment("neighbour", 1, "cpu=2500m", "memory=1Gi"))
	return c.awaitRunning("neighbour", 1)[0].Spec.NodeName
}

// runOnLocalVolume runs the StatefulSet "db" with a volume on the node's own disk.
func (c *cluster) runOnLocalVolume(node string) {
	c.t.Helper()
	c.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {
  capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: on-node, hostPath: {path: /opt/data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [` + node + `]}]}]}}}}`)
	db := testbed.Database(1)
	db.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = new("on-node")
	c.create(db)
	c.awaitReady("db", 1)
}

// requireNodeStays gives every disruption method time to validate a command and to start it.
func (c *cluster) requireNodeStays() {
	c.t.Helper()
	c.awaitDisruptionRounds(7)
	require.Len(c.t, c.bought(), 1, "no server is bought")
	claims := c.claims()
	require.Len(c.t, claims, 1)
	require.Nil(c.t, claims[0].DeletionTimestamp)
}

func TestAProtectedPodKeepsItsOversizedNodeAndStatusSaysWhy(t *testing.T) {
	long(t)
	t.Parallel()
	for says, run := range map[string]func(*cluster){
		"has no owner": func(c *cluster) {
			template := testbed.Deployment("task", 1, "cpu=300m").Spec.Template
			c.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "task", Labels: template.Labels}, Spec: template.Spec})
			c.awaitRunning("task", 1)
		},
		"runs to completion": func(c *cluster) {
			c.create(fragileJob("align", 8, time.Hour, "cpu=100m"))
			c.awaitRunning("align", 8)
		},
		"safe-to-evict": func(c *cluster) {
			d := testbed.Deployment("export", 2, "cpu=100m")
			d.Spec.Template.Annotations = map[string]string{safeToEvict: "false"}
			c.create(d)
			c.awaitRunning("export", 2)
		},
		"last Ready pod of StatefulSet default/db": func(c *cluster) {
			c.create(testbed.Database(1))
			c.awaitReady("db", 1)
		},
	} {
		t.Run(says, func(t *testing.T) {
			c := start(t, setup{})
			c.runLargeNeighbour(pool{spec: allAtOnce})
			run(c)

			c.scale("neighbour", 0)

			c.requireNodeStays()
			assert.Empty(t, c.jobsThatAre(batchv1.JobFailureTarget))
			assert.Empty(t, c.preview("").Nodes)
			output, _ := c.cli("", "status")
			assert.Regexp(t, `kept at 0\.\d+ an hour: .*`+says, output)
			c.awaitEventSaying("DisruptionBlocked", says)
		})
	}
}

func TestALocalVolumeKeepsItsNodeEvenWithNoPodAndAfterADrift(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{"UPCLOUD_NODECLAIM_TTL=30s"}})
	c.runOnLocalVolume(c.runLargeNeighbour(pool{spec: allAtOnce}))

	c.scale("neighbour", 0)
	c.requireNodeStays()
	c.kubectl("scale", "statefulset/db", "--replicas=0")
	c.applyClass(editedClass)
	c.requireNodeStays()
	output, _ := c.cli("", "status")
	assert.Contains(t, output, "local volume disk")
	assert.Positive(t, c.metric(`karpenter_upcloud_drift_wait_seconds\{blocked_by="[^"]*local volume disk.*\}`))

	c.kubectl("delete", "pvc", "data-db-0")
	c.awaitNothingLeft()
}

func TestAPodThatWasResizedInPlaceIsPlannedAtTheSizeOfItsTemplate(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{spec: allAtOnce})
	d := testbed.Deployment("app", 1)
	d.Spec.Template.Spec.Containers[0].Resources.Requests = testbed.Resources("cpu=3", "memory=1Gi")
	c.create(d)
	pod := c.awaitReady("app", 1)[0]

	// The simulated kubelet cannot resize a pod, so the test reports its size.
	report := func(cpu string) {
		c.kubectl("patch", "pod", pod.Name, "--subresource=status", "--type=json", "-p",
			`[{"op":"add","path":"/status/containerStatuses/0/resources","value":{"requests":{"cpu":"`+cpu+`","memory":"1Gi"}}}]`)
	}
	report("3")
	c.kubectl("patch", "pod", pod.Name, "--subresource=resize", "-p", `{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"400m"}}}]}}`)
	report("400m")

	c.requireNodeStays()
	assert.Empty(t, c.preview("").Nodes)
}

func TestDriftWaitsForAJobWhileItsNodeTakesNoNewPods(t *testing.T) {
	long(t)
	c := start(t, setup{})
	old := c.runLargeNeighbour(pool{spec: neverConsolidate})
	c.create(fragileJob("build", 1, time.Hour, "cpu=100m"))
	build := c.awaitRunning("build", 1)[0]

	c.applyClass(editedClass)
	c.await("the cordon", func() bool { return c.node(old).Spec.Unschedulable })
	c.create(fragileJob("next", 1, time.Hour, "cpu=100m"))
	assert.NotEqual(t, old, c.awaitRunning("next", 1)[0].Spec.NodeName)
	assert.Nil(t, c.node(old).DeletionTimestamp)

	c.kubectl("annotate", "--overwrite", "pod", build.Name, kubelet.RunForAnnotation+"=1s")
	c.awaitLedger(upcloudtest.ServerDeleted, 1)
	assert.Equal(t, []string{"build"}, c.jobsThatAre(batchv1.JobComplete))
}

// moveBesideALeavingNode empties two nodes but for the pod "small", a third of a period after a node for the pod "late" was bought.
// It returns the nodes of both pods, once "small" has been moved.
func moveBesideALeavingNode(t *testing.T, lateMemory, annotations string) (_ *cluster, _ *podWatch, ofSmall, ofLate string) {
	t.Helper()
	const period = 4 * time.Minute
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: period}})
	watch := c.watchPods()
	c.applyClass("")
	c.applyPool(pool{annotations: annotations, spec: `disruption: {consolidateAfter: 0s, budgets: [{nodes: "2"}]}`})
	c.create(testbed.Apart(testbed.Deployment("fill", 2, "cpu=1400m", "memory=2Gi")))
	c.awaitRunning("fill", 2)
	c.create(testbed.Deployment("small", 1, "cpu=250m", "memory=512Mi"))
	first := c.awaitReady("small", 1)[0].Spec.NodeName
	c.awaitAge(period / 3)
	c.create(testbed.Deployment("late", 1, "cpu=1200m", lateMemory))
	ofLate = c.awaitRunning("late", 1)[0].Spec.NodeName
	c.scale("fill", 0)
	return c, watch, c.awaitMoved("small", first), ofLate
}

func TestAMovedPodAvoidsANodeThatIsAboutToLeave(t *testing.T) {
	long(t)
	c, watch, ofSmall, ofLate := moveBesideALeavingNode(t, "memory=512Mi", "")

	require.Equal(t, ofLate, ofSmall)
	c.awaitLedger(upcloudtest.ServerDeleted, 2)
	assert.Equal(t, 1, watch.evictionsOf("small"))
	assert.Empty(t, watch.outagesOf("small"))
}

func TestAMovedPodThatHasNoOtherPlaceKeepsANodeThatWasAboutToLeave(t *testing.T) {
	long(t)
	// A NodePool that packs for price makes no such move, because it saves nothing.
	c, watch, ofSmall, ofLate := moveBesideALeavingNode(t, "memory=1Gi", stockPacking)
	require.NotEqual(t, ofLate, ofSmall)

	c.awaitEventSaying("DisruptionBlocked", "replaces one that was moved")
	c.crash()
	c.awaitAge(4 * time.Minute)

	assert.Equal(t, ofSmall, c.awaitReady("small", 1)[0].Spec.NodeName)
	assert.Equal(t, 1, watch.evictionsOf("small"))
}

func TestALateDaemonSetGetsRoomOnPackedNodesUnlessNoPlanHoldsIt(t *testing.T) {
	long(t)
	c := start(t, setup{})
	watch := c.watchPods()
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})
	c.create(testbed.Deployment("web", 8, "cpu=900m", "memory=1Gi"))
	c.awaitReady("web", 8)
	packed := c.bought()

	huge := daemonSet("huge", "cpu=200")
	c.create(huge)
	c.await("its pods to be pending", func() bool { return len(c.pods("huge", testbed.Unschedulable)) == len(packed) })
	c.awaitDisruptionRounds(9)
	require.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))
	for _, command := range []string{"status", "doctor"} {
		output, _ := c.cli("", command)
		assert.Contains(t, output, "DaemonSet default/huge", command)
	}
	c.must(c.Client.Delete(t.Context(), huge))

	c.create(daemonSet("agent", "cpu=300m", "memory=128Mi"))
	c.await("a pod of the DaemonSet on every node", func() bool {
		return len(c.Cloud.Ledger(upcloudtest.ServerDeleted)) == len(packed) && len(c.pods("agent", testbed.Ready)) == len(c.claims())
	})
	c.awaitReady("web", 8)
	bought := c.bought()
	c.awaitDisruptionRounds(9)
	assert.Equal(t, bought, c.bought())
	assert.Empty(t, watch.outagesOf("web"))
	assert.Equal(t, 8, watch.evictionsOf("web"))
}

func daemonSet(name string, requests ...string) *appsv1.DaemonSet {
	d := testbed.Deployment(name, 0, requests...)
	return &appsv1.DaemonSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
}

func TestADaemonSetPodThatToleratesTheDrainGetsAShutdown(t *testing.T) {
	long(t)
	c := start(t, setup{})
	shipper := daemonSet("log-shipper", "cpu=10m")
	shipper.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	c.create(shipper)
	c.runOne(pool{}, "cpu=500m")
	c.awaitRunning("log-shipper", 1)

	c.scale("web", 0)
	c.awaitNothingLeft()

	assert.Empty(t, c.Cloud.Ledger(upcloudtest.PowerCut))
}

// runBusyCluster scales and rolls out a mix of workloads while nodes are consolidated, and then replaces all nodes for a new template.
// It returns the Jobs that failed, and a Deployment for each time that it had no Ready pod.
func runBusyCluster(t *testing.T, annotations string) (failedJobs, outages []string) {
	t.Helper()
	c := start(t, setup{})
	watch := c.watchPods()
	c.runLargeNeighbour(pool{spec: allAtOnce, annotations: annotations})
	for name, replicas := range map[string]int32{"solo": 1, "other": 1, "pair": 2} {
		c.create(slowToStart(name, replicas, 8*time.Second, "cpu=100m", "memory=128Mi"))
	}
	c.create(fragileJob("build", 2, time.Minute, "cpu=200m"))
	nightly := fragileJob("nightly", 1, 25*time.Second, "cpu=100m")
	c.create(&batchv1.CronJob{ObjectMeta: nightly.ObjectMeta, Spec: batchv1.CronJobSpec{
		Schedule: "* * * * *", FailedJobsHistoryLimit: new(int32(100)), JobTemplate: batchv1.JobTemplateSpec{Spec: nightly.Spec},
	}})
	c.awaitReady("pair", 2)

	c.scale("neighbour", 0)
	c.kubectl("rollout", "restart", "deployment/other")
	c.awaitLedger(upcloudtest.ServerDeleted, 1)

	c.create(testbed.Database(2))
	c.scale("neighbour", 2)
	c.scale("pair", 3)
	c.awaitRunning("neighbour", 2)
	c.awaitReady("db", 2)
	c.create(fragileJob("export", 2, time.Minute, "cpu=100m"))
	c.awaitRunning("export", 2)
	template := c.Cloud.AddTemplate(upcloudtest.Template{Title: "ours", SizeGB: 10, Zone: c.Cloud.Zone()})
	c.applyClass("templateUUID: " + template)
	c.scale("pair", 2)
	c.scale("neighbour", 0)
	c.await("a replacement", func() bool { return c.serversOn(template) > 0 })
	c.kubectl("rollout", "restart", "deployment/solo")
	c.await("every server to have the new template", func() bool { return c.serversOn(template) == len(c.Cloud.Servers()) })

	for name, replicas := range map[string]int{"solo": 1, "other": 1, "pair": 2, "db": 2} {
		c.awaitReady(name, replicas)
	}
	require.Positive(t, watch.evictionsOf("pair"))
	return c.jobsThatAre(batchv1.JobFailureTarget), watch.outagesOf("solo", "other", "pair", "db")
}

func TestNoJobFailsAndNoWorkloadLosesItsLastReadyPodInABusyCluster(t *testing.T) {
	long(t)

	failedJobs, outages := runBusyCluster(t, "")

	assert.Empty(t, failedJobs)
	assert.Empty(t, outages)
}

func TestWithoutProtectionJobsFailAndWorkloadsLoseTheirLastReadyPodInABusyCluster(t *testing.T) {
	long(t)

	failedJobs, outages := runBusyCluster(t, unprotected)

	t.Logf("failed Jobs: %v; outages: %v", failedJobs, outages)
	assert.NotEmpty(t, failedJobs)
	assert.NotEmpty(t, outages)
}
