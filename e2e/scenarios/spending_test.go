package scenarios

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheSpendLimitCountsDeletedServersAcrossARestartAndLetsOneReplacementPass(t *testing.T) {
	// A STARTER-4xCPU-8GB costs 0.0298, and a STARTER-1xCPU-2GB 0.0089.
	c := start(t, setup{env: []string{"UPCLOUD_SPEND_LIMIT=0.07"}})
	c.applyClass("")
	c.applyPool(pool{spec: allAtOnce})
	c.create(testbed.Deployment("large", 3, "cpu=3500m"))
	c.awaitRunning("large", 2)
	c.awaitEventSaying("SpendLimitReached", "the cluster's spend limit is 0.0700 EUR/hour, and 0.0595 is in use")
	c.awaitOutput(`spend of the cluster .* 0.0595 of 0.0700 EUR/hour`, "status")

	c.scale("large", 0)
	c.awaitNothingLeft()
	c.crash()
	c.scale("large", 1)
	c.create(testbed.Deployment("small", 1, "cpu=500m"))

	first := c.awaitRunning("small", 1)[0].Spec.NodeName
	c.awaitEventSaying("SpendLimitReached", "room returns at")
	c.applyClass("kubeletArgs: [{key: v, value: '3'}]")
	c.awaitMoved("small", first)
	c.awaitEvent("SpendLimitExceeded")
	assert.Equal(t, []string{"STARTER-4xCPU-8GB", "STARTER-4xCPU-8GB", "STARTER-1xCPU-2GB", "STARTER-1xCPU-2GB"}, c.bought())
}

// stallFirstLaunch gives the NodePool "failing" a NodeClaim whose create request gets a 500 and makes no server.
func (c *cluster) stallFirstLaunch() {
	c.Cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 500, Code: "GENERAL_FAILURE", Times: 1})
	c.create(testbed.InPool(testbed.Deployment("failing", 1, "cpu=500m"), "failing"))
	c.await("the create request", func() bool { return len(c.Cloud.Calls("createServer")) > 0 })
}

func (c *cluster) applyTwoClassesAndPools() {
	for _, name := range []string{"failing", "healthy"} {
		c.apply(classManifest(name, ""))
		c.applyPool(pool{name: name, class: name, spec: neverConsolidate})
	}
	c.awaitPoolsReady()
}

func TestOneNodePoolsFailingCreatesStopNoOtherAndItsNextPlanIsTried(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyTwoClassesAndPools()
	c.stallFirstLaunch()

	c.create(testbed.InPool(testbed.Apart(testbed.Deployment("healthy", 1, "cpu=500m")), "healthy"))
	c.awaitRunning("healthy", 1)
	assert.Len(t, c.Cloud.Calls("createServer"), 2, "the healthy NodePool must not wait until the other request has settled")
	assert.Contains(t, c.awaitEventOn("Pod", "LaunchStalled").InvolvedObject.Name, "failing")
	assert.Positive(t, c.metric(`karpenter_upcloud_launching_seconds\{.*nodepool="failing".*\}`))

	c.Cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 500, Code: "GENERAL_FAILURE", Times: 1})
	c.awaitRunning("failing", 1)
	c.scale("healthy", 2)
	c.awaitRunning("healthy", 2)
	assert.Equal(t, []string{"STARTER-1xCPU-2GB", "STARTER-2xCPU-2GB", "STARTER-1xCPU-2GB"}, c.bought())
}

// outlastLaunches loses the replies to some create requests, and then has UpCloud down until core has given up on their NodeClaims.
func (c *cluster) outlastLaunches(count int, scaleUp func()) {
	before := len(c.bought())
	c.Cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 504, Code: "GATEWAY_TIMEOUT", AfterEffect: true, Times: count})
	c.Cloud.SetListingLag(time.Minute)
	scaleUp()
	for deadline := time.Now().Add(30 * time.Second); len(c.bought()) < before+count && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	c.Cloud.Inject(upcloudtest.Fault{Status: 503, Code: "SERVICE_ERROR"})
	time.Sleep(6 * time.Minute)
}

func TestServersWhoseRepliesWereLostBeforeAnOutageAreShownAndDeleted(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{"UPCLOUD_ORPHAN_GRACE=20s"}})
	c.applyClass("")
	c.applyPool(pool{spec: allAtOnce})
	c.awaitPoolsReady()
	c.outlastLaunches(5, func() { c.create(testbed.Apart(testbed.Deployment("web", 5, "cpu=500m"))) })
	c.scale("web", 0)
	c.await("core to give up on the NodeClaims", func() bool { return len(c.claims()) == 0 })
	c.controller.Kill()
	c.ClearFaults()

	output, _ := c.cli("", "status")
	assert.Equal(t, 5, strings.Count(output, "a billed server with no NodeClaim"), output)
	assert.Regexp(t, `total .* 0\.0446`, output)

	c.startController()
	c.awaitNothingLeft()
	assert.Len(t, c.bought(), 5)
}

func TestCleanupDeletesAnOrphanOfARunningCluster(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.runOne(pool{spec: neverConsolidate}, "cpu=500m")
	_, err := testenv.ClientOf(t, c.Cloud).CreateServer(t.Context(), testenv.Spec(server.Claim{Name: "orphan", UID: "0a"}))
	require.NoError(t, err)

	output, exit := c.cli("", "cleanup", "--orphans", "--yes")

	assert.Zero(t, exit, output)
	require.Len(t, c.Cloud.Servers(), 1)
	assert.Equal(t, c.claims()[0].Status.NodeName, c.Cloud.Servers()[0].Hostname)
}

func TestTheBilledCostEqualsTheBillAcrossAChangeOfLeader(t *testing.T) {
	long(t)
	const period = 2 * time.Minute
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: period}, env: []string{"DISABLE_LEADER_ELECTION=false"}})
	counted := func() float64 { return c.metric(`karpenter_upcloud_billed_cost_total\{.*\}`) }
	isBill := func(cost float64) bool { return math.Abs(100*cost/c.Cloud.Bill().Cents-1) < 0.01 }
	c.runOne(pool{spec: allAtOnce}, "cpu=500m")
	c.create(testbed.Deployment("cache", 2, "cpu=1", "memory=27Gi"))
	c.awaitRunning("cache", 2)
	leader := c.controller
	c.startController()
	standby := c.controller

	// The leader is killed while it has nothing left to count, as if Prometheus had just scraped it.
	c.controller = leader
	c.await("the first hours to be counted", func() bool { return isBill(counted()) })
	before := counted()
	leader.Kill()
	c.controller = standby
	c.scale("cache", 1)
	c.scale("web", 4)
	c.awaitRunning("web", 4)
	c.await("a third hour", func() bool { return time.Since(c.Cloud.Servers()[0].Created) > 2*period })
	c.scale("cache", 0)
	c.scale("web", 0)
	c.awaitNothingLeft()

	c.await("the counters to add up to the bill", func() bool { return isBill(before + counted()) })
	t.Logf("counted %.4f + %.4f, billed %.4f, for %d servers", before, counted(), c.Cloud.Bill().Cents/100, len(c.bought()))
}

func TestANodeWhoseTurnIsInAClosedBudgetLeavesInTheOpenMinuteBefore(t *testing.T) {
	long(t)
	const period = 5 * time.Minute
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: period}})
	c.runOne(pool{spec: neverConsolidate}, "cpu=500m")
	closes := c.Cloud.Servers()[0].Created.Add(3 * time.Minute).UTC()
	c.applyPool(pool{spec: fmt.Sprintf("disruption: {consolidateAfter: 0s, budgets: [{nodes: '0', schedule: '%d * * * *', duration: 40m}]}", closes.Minute())})

	c.scale("web", 0)

	c.awaitNothingLeft()
	assert.Less(t, c.lifetimes(period)[0], 1.0)
	assert.Greater(t, c.lifetimes(period)[0], 0.2, "it must be held for as long as the budget allows")
}

// allowCapacityBuffers gives the controller the rights that the chart adds with that feature gate. Call it before the controller starts.
func (c *cluster) allowCapacityBuffers() {
	c.apply(run(c.t, repository, tool(c.t, "helm"), "template", "karpenter-upcloud", "deploy/charts/karpenter-upcloud", "--namespace=karpenter",
		"--show-only=templates/rbac.yaml", "--set=featureGates.CapacityBuffer=true,config.auth.existingSecret=unused,config.clusterUUID="+upcloudtest.ClusterID))
	c.env = append(c.env, "FEATURE_GATES=CapacityBuffer=true")
}

// runCronJob runs the command of one of the example's CronJobs, under its ServiceAccount.
func (c *cluster) runCronJob(name string) {
	var cron batchv1.CronJob
	c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Namespace: corev1.NamespaceDefault, Name: name}, &cron))
	spec := cron.Spec.JobTemplate.Spec.Template.Spec
	c.kubectl(append(spec.Containers[0].Command[1:], "--as=system:serviceaccount:default:"+spec.ServiceAccountName)...)
}

func startWorkingHours(t *testing.T, options sandbox.Options) *cluster {
	t.Helper()
	c := start(t, setup{noController: true, Options: options})
	c.allowCapacityBuffers()
	c.startController()
	c.must(c.ApplyExample(t.Context(), "working-hours.yaml"))
	c.awaitPoolsReady()
	return c
}

func (c *cluster) fillBuffer() {
	c.runCronJob("ci-buffer-on")
	c.awaitClaims(karpv1.ConditionTypeInitialized, 1)
	c.awaitSettled()
}

func ciJobs(count int32) *appsv1.Deployment {
	return testbed.InPool(testbed.Deployment("job", count, "cpu=1500m", "memory=3Gi"), "ci")
}

func TestTheWorkingHoursExampleKeepsRoomOnlyBetweenItsCronJobs(t *testing.T) {
	long(t)
	c := startWorkingHours(t, sandbox.Options{})
	c.fillBuffer()
	c.awaitDisruptionRounds(3)
	assert.Empty(t, c.Cloud.Ledger(upcloudtest.ServerStopped), "the buffer's nodes must not be removed as empty")
	c.awaitOutput("kept while a CapacityBuffer needs it", "status")

	release := c.Hold(testbed.UserData)
	c.create(ciJobs(4))
	c.awaitRunning("job", 4)

	release()
	c.scale("job", 0)
	c.runCronJob("ci-buffer-off")
	c.awaitNothingLeft()
}
