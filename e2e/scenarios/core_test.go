package scenarios

import (
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const allGates = "FEATURE_GATES=StaticCapacity=true,NodeOverlay=true"

func TestEveryExampleHasLimitsAndRunsAPod(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{allGates}, cloud: func(cloud *upcloudtest.Cloud) {
		cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.DefaultRoute = true })
		cloud.SetSoldOut("GPU-SPOT-8xCPU-64GB-1xL40S", true)
	}})
	examples := map[string]struct{ pool, request, plan string }{
		"general.yaml":         {"default", "cpu=500m", "STARTER-1xCPU-2GB"},
		"gpu.yaml":             {"gpu", "nvidia.com/gpu=1", "GPU-8xCPU-64GB-1xL4"},
		"gpu-spot.yaml":        {"gpu-spot", "nvidia.com/gpu=1", "GPU-8xCPU-64GB-1xL40S"},
		"bundled-storage.yaml": {"bundled-storage", "cpu=500m", "PREMIUM-2xCPU-4GB"},
		"static.yaml":          {"static", "cpu=500m", "CLOUDNATIVE-2xCPU-4GB"},
		"private-network.yaml": {"private", "cpu=500m", "STARTER-1xCPU-2GB"},
	}
	files, err := fs.Glob(deploy.Manifests, "examples/*")
	require.NoError(t, err)
	for _, file := range files {
		if slices.Contains([]string{"working-hours.yaml", "registry-mirror.yaml", "http-proxy.yaml", "prepulled-images.yaml", "sysctls.yaml"}, path.Base(file)) {
			continue // These need a feature gate or the real cloud-init, and have tests of their own.
		}
		example, known := examples[path.Base(file)]
		require.True(t, known, "%s has no test", file)
		c.must(c.ApplyExample(t.Context(), path.Base(file)))
		d := testbed.Deployment(example.pool, 1, example.request)
		d.Spec.Template.Spec.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: example.pool}
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists}}
		c.create(d)

		node := c.node(c.awaitRunning(d.Name, 1)[0].Spec.NodeName)

		assert.Equal(t, example.plan, node.Labels[corev1.LabelInstanceTypeStable], file)
		isPublic := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeExternalIP })
		assert.Equal(t, example.pool != "private", isPublic, file)
		var p karpv1.NodePool
		c.must(c.Client.Get(t.Context(), client.ObjectKey{Name: example.pool}, &p))
		assert.NotEmpty(t, p.Spec.Limits, file)
		assert.Empty(t, c.class(p.Spec.Template.Spec.NodeClassRef.Name).Status.Warnings, file)
	}
	assert.Len(t, c.bought(), len(examples))
}

func TestAStaticPoolScalesWithKubectl(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{allGates}})
	c.must(c.ApplyExample(t.Context(), "static.yaml"))
	scale := func(replicas string) {
		output, err := exec.CommandContext(t.Context(), filepath.Join(kubeBinDir, "kubectl"),
			"--kubeconfig", c.Path("kubeconfig"), "--cache-dir", c.Path("cache"), "scale", "nodepool", "static", "--replicas="+replicas).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}

	scale("3")
	c.awaitClaims(karpv1.ConditionTypeInitialized, 3)
	scale("0")
	c.awaitNothingLeft()

	assert.Equal(t, slices.Repeat([]string{"CLOUDNATIVE-2xCPU-4GB"}, 3), c.bought())
}

func TestDeletingANodePoolRemovesItsNodesAndLogsNoError(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Apart(testbed.Deployment("web", 5, "cpu=500m")))
	c.awaitRunning("web", 5)
	c.awaitClaims(karpv1.ConditionTypeInitialized, 5)
	logged := len(c.readLog(sandbox.ControllerLog))

	c.kubectl("delete", "nodepool", "default")
	c.awaitNothingLeft()

	assert.Empty(t, regexp.MustCompile(`.*"level":"ERROR".*`).FindAllString(c.readLog(sandbox.ControllerLog)[logged:], -1))
}

func TestWeightsLimitsAndMinValuesAreRespected(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{name: "first", requirements: plansIn("PREMIUM-2xCPU-4GB"), spec: "weight: 10, limits: {cpu: 2}, " + neverConsolidate})
	c.applyPool(pool{name: "second", requirements: "{key: karpenter.k8s.upcloud/instance-family, operator: Exists, minValues: 3}", spec: neverConsolidate})
	c.await("both NodePools to be Ready", func() bool {
		var pools karpv1.NodePoolList
		c.must(c.Client.List(t.Context(), &pools))
		return !slices.ContainsFunc(pools.Items, func(p karpv1.NodePool) bool { return !p.StatusConditions().Root().IsTrue() })
	})
	c.create(testbed.Apart(testbed.Deployment("web", 1, "cpu=500m")))
	c.awaitRunning("web", 1)
	c.scale("web", 2)
	c.awaitRunning("web", 2)
	assert.Equal(t, []string{"PREMIUM-2xCPU-4GB", "STARTER-1xCPU-2GB"}, c.bought())

	// Only two families have a plan this large.
	c.create(testbed.Deployment("large", 1, "cpu=7"))
	c.await("core to reject the pod", func() bool {
		events, err := c.Events(t.Context(), "FailedScheduling")
		c.must(err)
		return slices.ContainsFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, "minValues") })
	})
	assert.Len(t, c.bought(), 2)
}

func TestANodeOverlayChangesPriceAndCapacity(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{allGates}})
	c.apply(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount},
  spec: {requirements: [` + plansIn("PREMIUM-4xCPU-8GB") + `], priceAdjustment: "-99%", capacity: {example.com/licence: 3}}}`)
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))

	c.awaitRunning("web", 1)

	assert.Equal(t, []string{"PREMIUM-4xCPU-8GB"}, c.bought())
	assert.Equal(t, "3", new(c.claims()[0].Status.Allocatable["example.com/licence"]).String())
}

func TestAnExpiredNodeDrainsCleanlyAndItsVolumeMovesToTheNewNode(t *testing.T) {
	long(t)
	c := start(t, setup{})
	const stopsIn = 20 * time.Second
	db := testbed.Database(1)
	db.Spec.Template.Annotations = map[string]string{kubelet.StopAfterAnnotation: stopsIn.String()}
	db.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(600))
	c.applyClass("")
	c.applyPool(pool{template: "expireAfter: 90s", spec: neverConsolidate})
	c.create(db)
	first := c.awaitRunning("db", 1)[0]

	c.await("the pod to be evicted", func() bool {
		c.must(c.Client.Get(t.Context(), client.ObjectKeyFromObject(&first), &first))
		return first.DeletionTimestamp != nil
	})
	evicted := first.DeletionTimestamp.Add(-time.Duration(*first.DeletionGracePeriodSeconds) * time.Second)
	c.await("the pod to run on another node", func() bool {
		pods := c.pods("db", testbed.Running)
		return len(pods) == 1 && pods[0].Spec.NodeName != first.Spec.NodeName && len(c.Cloud.Ledger(upcloudtest.DiskDeleted)) > 0
	})

	// Timestamps in Kubernetes are whole seconds.
	assert.GreaterOrEqual(t, c.Cloud.Calls("stopServer")[0].At.Sub(evicted), stopsIn-2*time.Second, "the server must run until its pod has stopped")
	assert.Len(t, slices.DeleteFunc(c.Cloud.Storages(), func(s upcloudtest.Storage) bool { return !s.IsData }), 1)
}

func TestTerminationGracePeriodEndsADrainThatIsBlocked(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{template: "terminationGracePeriod: 40s", spec: neverConsolidate})
	d := testbed.Deployment("web", 1, "cpu=500m")
	d.Spec.Template.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	c.create(d)
	c.awaitRunning("web", 1)

	c.must(c.Client.Delete(t.Context(), &c.claims()[0]))

	c.await("the server and its disk to be deleted", func() bool { return len(c.Cloud.Ledger(upcloudtest.DiskDeleted)) == 1 })
	c.awaitRunning("web", 1)
	assert.Len(t, c.bought(), 2)
}

func TestAGPUNodeThatReportsNoGPUIsRemovedWithTheReason(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.Hold(testbed.DevicePlugin)
	c.applyClass("")
	c.applyPool(pool{requirements: gpuFamily})
	c.create(testbed.Deployment("train", 1, "nvidia.com/gpu=1"))
	c.awaitClaims(karpv1.ConditionTypeRegistered, 1)

	// Backdate the conditions by half an hour. Core may overwrite them, so this is repeated.
	c.await("the NodeClaim to be deleted", func() bool {
		claim := &c.claims()[0]
		if len(c.Cloud.Calls("stopServer")) > 0 || claim.DeletionTimestamp != nil {
			return true
		}
		for i := range claim.Status.Conditions {
			claim.Status.Conditions[i].LastTransitionTime.Time = time.Now().Add(-30 * time.Minute)
		}
		_ = c.Client.Status().Update(t.Context(), claim)
		return false
	})

	assert.Contains(t, c.awaitEvent("GPUNotReported").Message, "device plugin")
	c.await("the server and its disk to be deleted", func() bool { return len(c.Cloud.Ledger(upcloudtest.DiskDeleted)) == 1 })
}
