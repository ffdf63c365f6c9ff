package scenarios

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// savingsOutput is the part of `savings -o json` that the scenario reads.
type savingsOutput struct {
	Today, WithKarpenter struct{ Cost struct{ PerHour float64 } }
	RemoveNodes          []string
	Saves                bool
}

func (c *cluster) stdoutOf(args ...string) []byte {
	c.t.Helper()
	var stderr strings.Builder
	cmd := c.command(args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(c.t, err, "%s%s", output, &stderr)
	return output
}

// watchLeastRunning returns a function that gives the fewest pods of a Deployment that have run at once.
func (c *cluster) watchLeastRunning(name string) (least func() int) {
	ctx, stop := context.WithCancel(c.t.Context())
	result := make(chan int, 1)
	go func() {
		fewest := math.MaxInt
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if pods, err := c.Pods(ctx, name, testbed.Running); err == nil {
				fewest = min(fewest, len(pods))
			}
		}, 200*time.Millisecond)
		result <- fewest
	}()
	return func() int {
		stop()
		return <-result
	}
}

// The steps are those of docs/guides/node-groups.md.
func TestTheGuideFromNodeGroupsGivesThePredictedBillAndHasAWayBack(t *testing.T) {
	long(t)
	c := start(t, setup{Options: sandbox.Options{NodeGroups: testbed.TypicalNodeGroups()}, noController: true, env: []string{"DISABLE_LEADER_ELECTION=false"}})
	web := testbed.Deployment("web", 6, "cpu=1", "memory=1Gi")
	web.Spec.Template.Spec.NodeSelector = map[string]string{"nodegroup": "app"}
	database := testbed.Deployment("database", 1, "cpu=1500m", "memory=2Gi")
	database.Spec.Template.Spec.NodeSelector = map[string]string{"nodegroup": "db"}
	database.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	workloads := []*appsv1.Deployment{web, database, testbed.Deployment("tools", 3, "cpu=200m", "memory=256Mi")}
	awaitAll := func() {
		for _, d := range workloads {
			c.awaitRunning(d.Name, int(*d.Spec.Replicas))
		}
	}
	for _, d := range workloads {
		c.create(d)
	}
	c.apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 4, selector: {matchLabels: {app: web}}}}")
	awaitAll()
	leastRunning := c.watchLeastRunning("web")
	bill := func() float64 { return c.Cloud.Bill().CentsPerHour / 100 }

	var predicted savingsOutput
	require.NoError(t, json.Unmarshal(c.stdoutOf("savings", "-o", "json"), &predicted))
	t.Logf("%s", c.stdoutOf("savings"))
	require.True(t, predicted.Saves)
	assert.InDelta(t, predicted.Today.Cost.PerHour, bill(), 1e-6)
	pools := string(c.stdoutOf("savings", "--manifests"))
	report, exit := c.cli(pools, "validate", "--strict", "-")
	require.Zero(t, exit, report)
	for _, call := range c.Cloud.Calls() {
		assert.Regexp(t, "^(get|list)", call.Operation)
	}

	c.kubectl(append([]string{"cordon"}, predicted.RemoveNodes...)...)
	c.startController()
	c.apply(pools)
	c.awaitClassChecked("node-groups")
	for _, node := range predicted.RemoveNodes {
		c.kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=5m")
		awaitAll()
		c.fault(faults.Request{Name: "delete-node", Target: node})
	}
	t.Logf("billed after the drains: %.4f", bill())
	operator := c.newGuideShell()
	c.must(os.WriteFile(filepath.Join(operator.dir, "pools.yaml"), []byte(pools), 0o600))
	operator.run(commandsIn(t, "docs/guides/node-groups.md", "## 4. Let the new nodes merge")...)
	c.await("the bill to be what savings predicted", func() bool { return math.Abs(bill()/predicted.WithKarpenter.Cost.PerHour-1) < 0.03 })
	awaitAll()
	t.Logf("predicted %.4f, billed %.4f, before %.4f", predicted.WithKarpenter.Cost.PerHour, bill(), predicted.Today.Cost.PerHour)
	assert.Contains(t, string(c.stdoutOf("savings")), "There is nothing to save")

	for _, group := range []string{"app", "app", "app", "db"} {
		c.fault(faults.Request{Name: "add-node", Target: group})
	}
	c.kubectl("delete", "nodepool", "--all", "--cascade=foreground", "--timeout=5m")
	awaitAll()
	c.await("the bill to be as before", func() bool { return math.Abs(bill()-predicted.Today.Cost.PerHour) < 1e-6 })
	assert.GreaterOrEqual(t, leastRunning(), 4, "the PodDisruptionBudget must hold")
}

func TestDoctorFailsWithNoControllerAndHasNoWarningForAHealthyCluster(t *testing.T) {
	c := start(t, setup{env: []string{"DISABLE_LEADER_ELECTION=false"}})
	c.must(c.ApplyExample(t.Context(), "general.yaml"))
	c.awaitOutput(`ok +controller`, "doctor")

	report, exit := c.cli("", "doctor")
	assert.Zero(t, exit)
	assert.NotRegexp(t, "(?m)^(warning|failed)", report)

	c.must(c.controller.Stop())
	c.awaitOutput(`failed +controller`, "doctor")
	c.awaitOutput(`the controller is not running`, "status")
}
