package scenarios

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// startMixedBatchWith lets addPods add to the batch while the controller is stopped.
func startMixedBatchWith(t *testing.T, addPods func(*cluster)) *cluster {
	t.Helper()
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})
	c.createAsOneBatch(mixedShapes)
	addPods(c)
	release := c.planBeforeBooting()
	release()
	return c
}

func podWithToleration(name, cpu string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}}, spec: {
  tolerations: [{key: team, operator: Exists}], containers: [{name: c, image: simulated, resources: {requests: {cpu: %s}}}]}}`, name, cpu)
}

func TestPodsFromManifestsCanBeAppliedAgainAfterTheirNodesWereReserved(t *testing.T) {
	ways := map[string][]string{"applied": {"apply"}, "created": {"create"}, "server-side": {"apply", "--server-side"}}
	dir := t.TempDir()
	c := startMixedBatchWith(t, func(c *cluster) {
		for name, command := range ways {
			file := filepath.Join(dir, name+".yaml")
			require.NoError(t, os.WriteFile(file, []byte(podWithToleration(name, "3500m")), 0o600))
			c.kubectl(append(command, "-f", file)...)
		}
	})
	c.awaitAllRunning(mixedShapes)
	for name := range ways {
		c.awaitRunning(name, 1)
	}

	c.kubectl("apply", "-f", dir)
}

func TestAWebhookThatHangsCostsOnlyItsNamespacesTheirPlacement(t *testing.T) {
	const namespaces = 12
	// Nothing accepts a connection, so each call lasts for its whole timeout.
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	c := startMixedBatchWith(t, func(c *cluster) {
		c.apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hangs}, webhooks: [{
  name: hangs.example.com, failurePolicy: Ignore, timeoutSeconds: 30, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://%s/"},
  namespaceSelector: {matchLabels: {hangs: "true"}}, rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}]}]}`, silent.Addr()))
		for i := range namespaces {
			d := testbed.Deployment("slow", 1, fmt.Sprintf("cpu=%dm", 100+i))
			d.Namespace = fmt.Sprint("team", i)
			c.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: d.Namespace, Labels: map[string]string{"hangs": "true"}}})
			c.create(d)
		}
	})

	c.awaitAllRunning(mixedShapes)
	c.kubectl("wait", "--all-namespaces", "pods", "--selector=app=slow", "--for=condition=Ready", "--timeout="+waitTimeout.String())
	assert.Contains(t, c.awaitEvent("CannotReserveNodes").Message, "a slow admission webhook")
	assert.EqualValues(t, 2, c.pods("app1", testbed.Running)[0].Generation, "the other pods get their tolerations")
}

func TestDoctorGivesTheReasonOfAnotherScheduler(t *testing.T) {
	c := start(t, setup{noController: true})
	d := testbed.Deployment("executor", 1, "cpu=1")
	pod := &corev1.Pod{ObjectMeta: d.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.Spec.SchedulerName = "batch-scheduler"
	c.await("the pod", func() bool { return c.Client.Create(t.Context(), pod) == nil })
	c.kubectl("patch", "pod", pod.Name, "--subresource=status", "--type=merge", "--patch",
		`{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"the queue is full"}]}}`)

	output, _ := c.cli("", "doctor", "--pod", "default/executor")

	assert.Contains(t, output, `its scheduler batch-scheduler says "the queue is full"`)
}

func TestAStateThatWasDeletedIsWrittenAgain(t *testing.T) {
	c := start(t, setup{})
	state := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "karpenter-upcloud-state"}}
	isStored := func() bool { return c.Client.Get(t.Context(), client.ObjectKeyFromObject(state), state) == nil }
	c.await("the state", isStored)

	c.must(c.Client.Delete(t.Context(), state))

	c.await("the state to be written again", isStored)
}
