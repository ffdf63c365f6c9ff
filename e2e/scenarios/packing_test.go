package scenarios

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const (
	reservationKey = v1alpha2.Group + "/reservation"
	cordonedLabel  = v1alpha2.Group + "/cordoned-for-daemonsets"
)

// mixedShapes needs nodes of several sizes, and its small pods fit on all of them.
var mixedShapes = []shape{{250, 512, 12}, {3500, 4096, 3}, {1000, 27000, 2}}

func (c *cluster) reservedNodes() (names []string) {
	var nodes corev1.NodeList
	c.must(c.Client.List(c.t.Context(), &nodes))
	for _, node := range nodes.Items {
		tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == reservationKey })
		if tainted || node.Labels[cordonedLabel] != "" && node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

func (c *cluster) awaitNoReservation() {
	c.await("every reservation to end", func() bool { return len(c.reservedNodes()) == 0 })
}

// startMixedBatch returns when the servers have been created. They do not join until release is called.
func startMixedBatch(t *testing.T, prepare func(*cluster)) (c *cluster, release func()) {
	t.Helper()
	c = start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})
	prepare(c)
	c.createAsOneBatch(mixedShapes)
	return c, c.planBeforeBooting()
}

// lateDaemonSet does not tolerate a reservation, and has requests only from a LimitRange.
const lateDaemonSet = `
{apiVersion: v1, kind: Namespace, metadata: {name: agents}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: defaults, namespace: agents}, spec: {limits: [{type: Container, defaultRequest: {cpu: 300m, memory: 128Mi}}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: agents}, spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}},
 spec: {nodeSelector: {karpenter.sh/nodepool: default}, containers: [{name: c, image: simulated}]}}}}`

func TestAMixedBatchRunsOnThePlannedNodesDespiteARestart(t *testing.T) {
	c, release := startMixedBatch(t, func(c *cluster) { c.apply(lateDaemonSet) })
	planned := c.bought()
	require.Greater(t, len(planned), 2)
	assert.Contains(t, c.awaitEvent("PlanChosen").Message, "where stock Karpenter would launch 1 node at")

	c.crash()
	c.create(testbed.Deployment("late", 1, "cpu=10m"))
	c.awaitRounds(2)
	release()

	c.awaitAllRunning(mixedShapes)
	c.awaitRunning("late", 1)
	c.awaitNoReservation()
	c.kubectl("wait", "--namespace=agents", "daemonset/agent", fmt.Sprintf("--for=jsonpath={.status.numberReady}=%d", len(planned)), "--timeout="+waitTimeout.String())
	assert.Equal(t, planned, c.bought())
}

func TestTheDocumentedCommandClearsReservationsAfterARollback(t *testing.T) {
	long(t)
	c, release := startMixedBatch(t, func(*cluster) {})
	c.controller.Kill()
	c.program, _ = releasedProgram(t, firstRelease)
	c.startController()
	release()
	c.awaitClaims(karpv1.ConditionTypeRegistered, len(c.claims()))
	require.NotEmpty(t, c.reservedNodes())

	c.runFromTheUpgradeGuide("kubectl wait nodeclaims")

	assert.Empty(t, c.reservedNodes())
	c.awaitAllRunning(mixedShapes)
}

// runFromTheUpgradeGuide runs the block of commands that begins so.
func (c *cluster) runFromTheUpgradeGuide(beginning string) {
	c.t.Helper()
	guide, err := os.ReadFile("../../docs/upgrade.md")
	c.must(err)
	commands := regexp.MustCompile("(?s)```sh\n(" + beginning + "[^`]*)```").FindSubmatch(guide)
	require.NotNil(c.t, commands, "the guide must have the commands")
	shell := exec.CommandContext(c.t.Context(), "sh", "-ec", string(commands[1]))
	shell.Env = []string{"PATH=" + kubeBinDir, "KUBECONFIG=" + c.Path("kubeconfig"), "HOME=" + c.t.TempDir()}
	output, err := shell.CombinedOutput()
	require.NoError(c.t, err, "%s", output)
}

// podForTheController returns a Deployment's pending pod, and a client with the controller's rights.
func (c *cluster) podForTheController() (corev1.Pod, corev1client.PodInterface) {
	c.create(testbed.Deployment("web", 1, "cpu=99"))
	c.await("the pod", func() bool { return len(c.pods("web", testbed.Unschedulable)) == 1 })
	pod := c.pods("web", testbed.Unschedulable)[0]
	config := rest.CopyConfig(c.Admin)
	config.Impersonate.UserName = "system:serviceaccount:karpenter:karpenter-upcloud"
	return pod, kubernetes.NewForConfigOrDie(config).CoreV1().Pods(pod.Namespace)
}

func TestTheControllerMayOnlyAddItsOwnTolerationToAPod(t *testing.T) {
	c := start(t, setup{noController: true})
	pod, pods := c.podForTheController()
	patch := func(path, value string) error {
		_, err := pods.Patch(t.Context(), pod.Name, types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, path, value),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	c.await("the policy to be in force", func() bool { return patch("/spec/containers/0/image", `"other"`) != nil })

	require.NoError(t, patch("/spec/tolerations/-", `{"key": "`+reservationKey+`", "operator": "Equal", "value": "a", "effect": "NoSchedule"}`))
	for _, change := range [][2]string{
		{"/spec/containers/0/image", `"other"`},
		{"/spec/activeDeadlineSeconds", "1"},
		{"/metadata/labels/app", `"other"`},
		{"/metadata/annotations", `{"a": "b"}`},
		{"/spec/tolerations/-", `{"operator": "Exists"}`},
		{"/spec/tolerations/-", `{"key": "` + reservationKey + `", "operator": "Exists", "effect": "NoSchedule"}`},
	} {
		assert.ErrorContains(t, patch(change[0], change[1]), "karpenter-upcloud may", change)
	}
}

func TestDriftReplacesALargeNodeWithACheaperMix(t *testing.T) {
	long(t)
	const neverConsolidateButDrift = "disruption: {consolidateAfter: Never, budgets: [{nodes: 100%}]}"
	c, release := startMixedBatch(t, func(c *cluster) { c.applyPool(pool{annotations: stockPacking, spec: neverConsolidateButDrift}) })
	release()
	c.awaitAllRunning(mixedShapes)
	require.Len(t, c.bought(), 1)
	stock := c.Cloud.Bill().CentsPerHour

	c.applyPool(pool{labels: "generation: '2'", spec: neverConsolidateButDrift})
	c.await("replacements", func() bool { return len(c.claimsThatAre(karpv1.ConditionTypeInitialized)) > 1 })
	replacements := len(c.claims()) - 1
	c.awaitLedger(upcloudtest.ServerDeleted, 1)

	c.awaitAllRunning(mixedShapes)
	c.awaitNoReservation()
	assert.Len(t, c.bought(), 1+replacements, "the evicted pods must land where they were planned")
	assert.Less(t, c.Cloud.Bill().CentsPerHour, stock)
}
