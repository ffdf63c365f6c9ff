package scenarios

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// waitTimeout only ends a test that has already failed. No test depends on it to pass.
const waitTimeout = 6 * time.Minute

// setup is how a test's cluster differs from the default.
type setup struct {
	sandbox.Options

	// env is added to the controller's variables.
	env []string
	// cloud prepares the account before the controller starts.
	cloud func(*upcloudtest.Cloud)
	// instant removes all simulated delays. Otherwise Timing defaults to testbed.Fast.
	instant bool
	// noController means that the test starts the controller itself, if it needs one.
	noController bool
	// otherProgram is run in place of the controller, and the checks in finish are skipped.
	otherProgram string
}

// cluster is a sandbox with the controller running, and methods that fail the test.
type cluster struct {
	*sandbox.Sandbox

	t          *testing.T
	controller *sandbox.Controller
	env        []string
	// program is the controller, unless otherProgram is set.
	program, otherProgram string
	collector             *collector
}

// start runs the test in parallel with others. When the test ends, the invariants common to all tests are checked.
func start(t *testing.T, s setup) *cluster {
	t.Helper()
	t.Parallel()
	return startAlone(t, s)
}

// startAlone is start for a test that needs the machine to itself.
func startAlone(t *testing.T, s setup) *cluster {
	t.Helper()
	s.Dir = t.TempDir()
	s.BinDir = kubeBinDir
	if s.Timing.Stages == nil && !s.instant {
		s.Timing = testbed.Fast()
	}
	box, err := sandbox.Start(t.Context(), s.Options)
	require.NoError(t, err)
	c := &cluster{Sandbox: box, t: t, collector: newCollector(t), program: controllerProgram, otherProgram: s.otherProgram}
	t.Cleanup(c.finish)
	if s.cloud != nil {
		s.cloud(c.Cloud)
	}
	c.env = append([]string{"LOG_LEVEL=debug", "OTEL_EXPORTER_OTLP_ENDPOINT=" + c.collector.url, "OTEL_BSP_SCHEDULE_DELAY=500"}, s.env...)
	if s.BillingPeriod == 0 {
		c.env = append(c.env, "UPCLOUD_BILLING_PERIOD=0") // No test can wait for a real hour.
	}
	if !s.noController {
		c.startController()
	}
	return c
}

func (c *cluster) finish() {
	defer c.Close()
	if c.otherProgram != "" || c.controller == nil {
		return
	}
	assert.NoError(c.t, c.controller.Stop(), "the controller must stop cleanly") //nolint:testifylint // The other checks must still run.
	log := c.readLog(sandbox.ControllerLog)
	assert.Empty(c.t, regexp.MustCompile(`.*(is forbidden: User|panic).*`).FindString(log), "the shipped RBAC must be sufficient, and nothing may panic")
	assert.Empty(c.t, c.Cloud.Ledger(upcloudtest.VolumeDestroyed, upcloudtest.PowerCutWithVolume, upcloudtest.CutOff), "no volume may be at risk, and no node cut off")
	assert.Empty(c.t, c.KilledPods(), "only a drained node may be stopped hard")
	c.checkNoSecretLeaked(context.WithoutCancel(c.t.Context()), log)
	if c.t.Failed() {
		lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool {
			return strings.Contains(line, `"message":"Starting `) || strings.Contains(line, "workers")
		})
		c.t.Logf("nodes:\n%s\ncontroller:\n%s", c.readLog("logs/nodes.log"), strings.Join(lines[max(0, len(lines)-60):], "\n"))
	}
}

func (c *cluster) readLog(name string) string {
	log, err := os.ReadFile(c.Path(name))
	c.must(err)
	return string(log)
}

func (c *cluster) startController() {
	c.t.Helper()
	var err error
	c.controller, err = c.StartController(c.t.Context(), cmp.Or(c.otherProgram, c.program), c.env...)
	require.NoError(c.t, err)
}

// crash kills the controller and starts another, which also reloads all data from UpCloud.
func (c *cluster) crash() {
	c.t.Helper()
	c.controller.Kill()
	c.startController()
}

func (c *cluster) must(err error) {
	c.t.Helper()
	require.NoError(c.t, err)
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	timeout := time.After(waitTimeout)
	for !done() {
		require.False(c.t, c.t.Failed(), "not waiting for %s, as the test has failed", what)
		select {
		case err := <-c.Failed():
			require.NoError(c.t, err, "while waiting for %s", what)
		case <-timeout:
			require.FailNow(c.t, "timed out waiting for "+what)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (c *cluster) apply(manifests string) {
	c.t.Helper()
	c.must(c.Apply(c.t.Context(), manifests))
}

func classManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: karpenter.k8s.upcloud/v1alpha2\nkind: UpCloudNodeClass\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

// applyClass sets the spec of the NodeClass "default", given as the inside of a YAML flow mapping.
func (c *cluster) applyClass(spec string) {
	c.t.Helper()
	c.apply(classManifest("default", spec))
}

// pool is a NodePool. Each field is a piece of flow YAML; the zero value has no requirements at all.
type pool struct{ name, class, requirements, labels, template, spec, annotations string }

func (c *cluster) applyPool(p pool) {
	c.t.Helper()
	c.apply(p.manifest())
}

func (p pool) manifest() string {
	return fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s, annotations: {%s}}
spec: {template: {metadata: {labels: {%s}}, spec: {
  nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %s}, requirements: [%s], %s}}, %s}`,
		cmp.Or(p.name, "default"), p.annotations, p.labels, cmp.Or(p.class, "default"), p.requirements, p.template, p.spec)
}

// Parts of a NodePool's spec.
const (
	neverConsolidate = "disruption: {consolidateAfter: Never}"
	allAtOnce        = "disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}"
)

func plansIn(names ...string) string {
	return "{key: node.kubernetes.io/instance-type, operator: In, values: [" + strings.Join(names, ", ") + "]}"
}

func (c *cluster) create(object client.Object) {
	c.t.Helper()
	c.must(c.Client.Create(c.t.Context(), object))
}

func (c *cluster) patch(object client.Object, mergePatch string) {
	c.t.Helper()
	c.must(c.Client.Patch(c.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(mergePatch))))
}

func (c *cluster) scale(name string, replicas int) {
	c.t.Helper()
	c.must(c.Scale(c.t.Context(), name, replicas))
}

func (c *cluster) pods(name string, match func(corev1.Pod) bool) []corev1.Pod {
	c.t.Helper()
	pods, err := c.Pods(c.t.Context(), name, match)
	c.must(err)
	return pods
}

func (c *cluster) awaitRunning(name string, count int) (pods []corev1.Pod) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d of %s to run", count, name), func() bool {
		pods = c.pods(name, testbed.Running)
		return len(pods) == count
	})
	return pods
}

func (c *cluster) claims() []karpv1.NodeClaim {
	c.t.Helper()
	var list karpv1.NodeClaimList
	c.must(c.Client.List(c.t.Context(), &list))
	return list.Items
}

// claimsThatAre returns the NodeClaims on which the condition is true.
func (c *cluster) claimsThatAre(condition string) []karpv1.NodeClaim {
	c.t.Helper()
	return slices.DeleteFunc(c.claims(), func(claim karpv1.NodeClaim) bool { return !claim.StatusConditions().IsTrue(condition) })
}

func (c *cluster) awaitClaims(condition string, count int) (claims []karpv1.NodeClaim) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d NodeClaims to be %s", count, condition), func() bool {
		claims = c.claimsThatAre(condition)
		return len(claims) >= count
	})
	return claims
}

func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node := &corev1.Node{}
	c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Name: name}, node))
	return node
}

func (c *cluster) class(name string) *v1alpha2.UpCloudNodeClass {
	c.t.Helper()
	class := &v1alpha2.UpCloudNodeClass{}
	c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Name: name}, class))
	return class
}

// awaitClassChecked returns the NodeClass's Ready condition, once it reflects the latest spec.
func (c *cluster) awaitClassChecked(name string) (ready *status.Condition) {
	c.t.Helper()
	c.await("UpCloudNodeClass "+name+" to be checked", func() bool {
		ready = c.class(name).Readiness()
		return !ready.IsUnknown()
	})
	return ready
}

func (c *cluster) awaitEvent(reason string) corev1.Event {
	c.t.Helper()
	return c.awaitEventOn("", reason)
}

// awaitEventOn accepts an event on any kind of object if kind is empty.
func (c *cluster) awaitEventOn(kind, reason string) corev1.Event {
	c.t.Helper()
	var events []corev1.Event
	c.await("an event "+reason, func() bool {
		var err error
		events, err = c.Events(c.t.Context(), reason)
		c.must(err)
		events = slices.DeleteFunc(events, func(e corev1.Event) bool { return kind != "" && e.InvolvedObject.Kind != kind })
		return len(events) > 0
	})
	return events[0]
}

func (c *cluster) awaitNothingLeft() {
	c.t.Helper()
	c.await("no server, disk, NodeClaim, node or token to be left", func() bool {
		left, err := c.Leftovers(c.t.Context())
		c.must(err)
		return len(left) == 0
	})
	assert.Zero(c.t, c.Cloud.Bill().CentsPerHour)
}

// bought returns the plan of every server created so far, in order, from the simulator's ledger.
func (c *cluster) bought() (plans []string) {
	for _, entry := range c.Cloud.Ledger(upcloudtest.ServerCreated) {
		plans = append(plans, entry.Server.Plan.Name)
	}
	return plans
}

// metric adds up the controller's series that match the pattern.
func (c *cluster) metric(series string) (sum float64) {
	c.t.Helper()
	metrics, err := c.controller.Metrics(c.t.Context())
	c.must(err)
	for _, match := range regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		c.must(err)
		sum += value
	}
	return sum
}

// awaitRounds waits until core has planned for the pending pods this many more
// times. In each round it could launch an unneeded server.
func (c *cluster) awaitRounds(rounds float64) {
	c.t.Helper()
	c.awaitIncrease(`karpenter_scheduler_scheduling_duration_seconds_count\{controller="provisioner"\}`, rounds)
}

// awaitDisruptionRounds waits until core has looked for nodes to replace this many more times, from start to end.
func (c *cluster) awaitDisruptionRounds(rounds float64) {
	c.t.Helper()
	c.awaitIncrease(`controller_runtime_reconcile_total\{controller="disruption",result="requeue_after"\}`, rounds+1)
}

func (c *cluster) awaitIncrease(series string, by float64) {
	c.t.Helper()
	target := c.metric(series) + by
	c.await("an increase in "+series, func() bool { return c.metric(series) >= target })
}
