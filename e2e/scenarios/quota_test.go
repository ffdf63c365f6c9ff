package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

func withCores(amount int) func(*upcloudtest.Cloud) {
	return func(cloud *upcloudtest.Cloud) { cloud.SetLimit("cores", amount) }
}

func (c *cluster) awaitEventSaying(reason, text string) (found corev1.Event) {
	c.t.Helper()
	c.await("an event "+reason+" that says "+text, func() bool {
		events, err := c.Events(c.t.Context(), reason)
		c.must(err)
		for _, event := range events {
			if strings.Contains(event.Message, text) {
				found = event
			}
		}
		return found.UID != ""
	})
	return found
}

func TestPodsRunUpToTheQuotaAndTheRestRunAfterItIsRaised(t *testing.T) {
	c := start(t, setup{cloud: func(cloud *upcloudtest.Cloud) {
		cloud.SetLimit("cores", 34)
		cloud.AddServer("node-group-1", nil)
		cloud.AddServer("node-group-2", nil)
	}})
	c.create(testbed.Deployment("big", 10, "cpu=3500m"))
	c.await("the pods to be pending", func() bool { return len(c.pods("big", testbed.Unschedulable)) == 10 })
	c.applyClass("")
	c.applyPool(pool{spec: "limits: {cpu: 200}, " + neverConsolidate})

	c.await("eight pods to run", func() bool { return len(c.pods("big", testbed.Running)) >= 8 })
	assert.Equal(t, "Pod", c.awaitEventSaying("OverQuota", "cores; 34 of 34 are in use").InvolvedObject.Kind)
	assert.InDelta(t, 34, c.metric(`karpenter_upcloud_quota_used\{limit="cores"\}`), 0)
	assert.Positive(t, c.metric(`karpenter_upcloud_plan_unavailable\{.*reason="OverQuota"\}`))
	assert.InDelta(t, c.Cloud.Bill().CentsPerHour/100, c.metric(`karpenter_upcloud_cost_per_hour\{.*nodepool="default".*\}`), 1e-6)
	assert.Contains(t, strings.Join(c.class("default").Status.Warnings, ""), "limits.cpu adds up to 200 in NodePools default, but 32 would fit")

	c.fault(faults.Request{Name: "quota", Target: "cores=100"})
	c.awaitRunning("big", 10)
	assert.Empty(t, c.Cloud.Ledger(upcloudtest.CreateRefused))
	assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))
}

func TestAStaticPoolAtQuotaWaitsAndIsNotReplacedWithoutHeadroom(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{allGates, "UPCLOUD_QUOTA_RESERVE=cores=2"}, cloud: withCores(9)})
	c.applyClass("")
	c.applyPool(pool{name: "static", requirements: plansIn("CLOUDNATIVE-4xCPU-8GB"), template: "taints: [{key: static, effect: NoSchedule}]", spec: "replicas: 1"})
	c.awaitClaims(karpv1.ConditionTypeInitialized, 1)

	c.applyClass("kubeletArgs: [{key: v, value: '3'}]")
	c.awaitEventSaying("NoHeadroom", "cores; 4 of 9 are in use, and UPCLOUD_QUOTA_RESERVE keeps 2")
	c.applyPool(pool{name: "static", requirements: plansIn("CLOUDNATIVE-4xCPU-8GB"), template: "taints: [{key: static, effect: NoSchedule}]", spec: "replicas: 2"})
	c.awaitEventSaying("NoPlanAvailable", " cores; ")

	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	c.awaitRunning("web", 1)
	assert.InDelta(t, 1, c.metric(`karpenter_nodeclaims_created_total\{.*nodepool="static".*\}`), 0)

	// A manually created NodeClaim hits the quota too, and is deleted.
	c.apply(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: by-hand}, spec: {
		nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}, requirements: [` + plansIn("PREMIUM-8xCPU-32GB") + `]}}`)
	c.awaitEventSaying("InsufficientCapacityError", " cores; ")
	c.await("the NodeClaim to be deleted", func() bool { return len(c.claims()) == 2 })
	assert.Empty(t, c.Cloud.Ledger(upcloudtest.CreateRefused))
}

func TestFiftyPodsOnASoldOutGPUDoNotBlockOtherPods(t *testing.T) {
	long(t)
	const spot = "GPU-SPOT-8xCPU-64GB-1xL4"
	c := start(t, setup{})
	c.fault(faults.Request{Name: "sold-out", Target: spot})
	c.applyClass("")
	c.applyPool(pool{name: "gpu", requirements: plansIn(spot)})
	c.create(testbed.Deployment("train", 50, "nvidia.com/gpu=1"))
	c.awaitEventSaying("SoldOut", "will be tried again at")
	c.await("the rejected NodeClaims to be deleted", func() bool { return len(c.claims()) == 0 })
	tries := len(c.Cloud.Ledger(upcloudtest.CreateRefused))

	c.runOne(pool{}, "cpu=500m")
	c.awaitRounds(3)
	assert.Len(t, c.Cloud.Ledger(upcloudtest.CreateRefused), tries)
	assert.LessOrEqual(t, tries, 50)
}

func TestAPodGetsAnEventWhenTheAccountIsOutOfCredit(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.fault(faults.Request{Name: "no-credit"})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))

	assert.Equal(t, "Pod", c.awaitEventSaying("OutOfCredit", "its balance is").InvolvedObject.Kind)
}

func TestAPaidEmptyNodeIsRemovedWhenAPodNeedsItsQuotaOrNodePoolLimit(t *testing.T) {
	long(t)
	t.Parallel()
	for name, c := range map[string]struct {
		cloud  func(*upcloudtest.Cloud)
		limits string
	}{"quota": {cloud: withCores(5)}, "pool limit": {limits: "limits: {cpu: 5}, "}} {
		t.Run(name, func(t *testing.T) {
			cluster := start(t, setup{Options: sandbox.Options{BillingPeriod: time.Hour}, cloud: c.cloud})
			cluster.runOne(pool{spec: c.limits + allAtOnce}, "cpu=500m")
			cluster.create(testbed.Deployment("medium", 1, "cpu=1500m"))
			cluster.awaitRunning("medium", 1)
			cluster.scale("web", 0)
			cluster.scale("medium", 0)
			cluster.awaitEvent("HeldForPaidTime")

			cluster.create(testbed.Deployment("big", 1, "cpu=3500m"))
			cluster.awaitRunning("big", 1)

			cluster.awaitLedger(upcloudtest.ServerDeleted, 1)
			cluster.awaitDisruptionRounds(2)
			assert.Len(t, cluster.Cloud.Ledger(upcloudtest.ServerStopped), 1, "the one-core node blocks no pod, so it must be kept")
			assert.Empty(t, cluster.Cloud.Ledger(upcloudtest.CreateRefused))
		})
	}
}

func TestTheDefaultNodePoolLaunchesSmallNodesAndAnExpensivePlanOnlyOnRequest(t *testing.T) {
	c := start(t, setup{})
	c.must(c.ApplyExample(t.Context(), "general.yaml"))
	workload := []shape{{3500, 1024, 10}}
	c.createAsOneBatch(workload)
	c.startController()
	c.awaitAllRunning(workload)
	assert.Less(t, c.Cloud.Bill().CentsPerHour, 30.0)

	pinned := testbed.Deployment("pinned", 1, "cpu=100m")
	pinned.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelInstanceTypeStable: "PREMIUM-8xCPU-32GB"}
	c.create(pinned)
	c.awaitRunning("pinned", 1)
}
