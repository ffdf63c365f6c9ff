package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/uks"
)

const gpuFamily = "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [GPU]}"

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func TestOnePodGetsTheCheapestServerAndNothingIsLeftAfterIt(t *testing.T) {
	c := start(t, setup{cloud: func(cloud *upcloudtest.Cloud) {
		cloud.AddServer("other-cluster", map[string]string{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.NetworkID})
		cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID})
		// The CLOUDNATIVE plan now has the lowest plan price, 0.0223 EUR/hour, but costs 0.0307 EUR/hour with disk and address.
		cloud.EditCatalog(func(catalog *upcloudtest.Catalog) {
			catalog.Prices["server_plan_STARTER-2xCPU-4GB"] = upcloudtest.Price{Amount: 1, Cents: "2.5"}
		})
	}})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=1500m", "memory=2Gi"))

	c.awaitRunning("web", 1)
	assert.InDelta(t, 2.5, c.Cloud.Bill().CentsPerHour, 1e-9)
	assert.Contains(t, c.awaitEvent("PlanChosen").Message, "STARTER-2xCPU-4GB at 0.0250 EUR/hour")
	c.scale("web", 0)
	c.awaitNothingLeft()

	assert.Equal(t, []string{"STARTER-2xCPU-4GB"}, c.bought())
	assert.Len(t, c.Cloud.Servers(), 2, "servers of other owners must not be deleted")
	for _, span := range []string{"launch", "terminate", "list fleet", "upcloud: create server", "upcloud: delete disk"} {
		c.await("the span "+span, func() bool { return strings.Contains(c.collector.spans(), span) })
	}
}

func TestCiliumsStartupTaintLaunchesNoSecondServer(t *testing.T) {
	c := start(t, setup{})
	release := c.Hold(testbed.Cilium)
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	nodeName := c.awaitClaims(karpv1.ConditionTypeRegistered, 1)[0].Status.NodeName
	c.await("Cilium's taint", func() bool { return hasTaint(c.node(nodeName), uks.CiliumTaint) })

	c.awaitRounds(3)
	c.crash()
	c.awaitRounds(2)
	assert.Len(t, c.claims(), 1)
	release()

	c.awaitRunning("web", 1)
	assert.Len(t, c.bought(), 1)
}

func TestASlowBootLaunchesNoExtraServers(t *testing.T) {
	c := start(t, setup{})
	release := c.Hold(testbed.UserData)
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})
	c.create(testbed.Apart(testbed.Deployment("web", 3, "cpu=500m")))
	c.awaitClaims(karpv1.ConditionTypeLaunched, 3)

	c.awaitRounds(4)
	release()

	c.awaitRunning("web", 3)
	assert.Len(t, c.Cloud.Calls("createServer"), 3)
}

func TestALateDevicePluginLaunchesNoSecondGPUServer(t *testing.T) {
	c := start(t, setup{})
	release := c.Hold(testbed.DevicePlugin)
	c.applyClass("")
	c.applyPool(pool{requirements: gpuFamily})
	c.create(testbed.Deployment("train", 1, "nvidia.com/gpu=1"))

	claim := c.awaitClaims(karpv1.ConditionTypeLaunched, 1)[0]
	assert.Equal(t, "1", new(claim.Status.Allocatable["nvidia.com/gpu"]).String())
	nodeName := c.awaitClaims(karpv1.ConditionTypeRegistered, 1)[0].Status.NodeName
	c.await("a node that lacks only its GPU", func() bool { return len(c.node(nodeName).Spec.Taints) == 0 })
	c.awaitRounds(3)
	release()

	c.awaitRunning("train", 1)
	assert.Equal(t, []string{"GPU-SPOT-8xCPU-64GB-1xL4"}, c.bought())
	assert.Equal(t, "NVIDIA-L4", c.node(nodeName).Labels["karpenter.k8s.upcloud/instance-gpu-model"])
}

func TestTheCheapestAllowedPlanLaunchesAndTheNextIfItIsSoldOut(t *testing.T) {
	c := start(t, setup{})
	c.applyClass("")
	// Core lists a NodeClaim's plans alphabetically, which puts the most expensive first.
	c.applyPool(pool{requirements: plansIn("CLOUDNATIVE-16xCPU-32GB", "CLOUDNATIVE-2xCPU-4GB", "CLOUDNATIVE-4xCPU-8GB"), spec: neverConsolidate})
	c.create(testbed.Apart(testbed.Deployment("web", 1, "cpu=500m")))
	c.awaitRunning("web", 1)

	c.Cloud.SetSoldOut("CLOUDNATIVE-2xCPU-4GB", true)
	c.scale("web", 2)
	c.awaitRunning("web", 2)
	c.scale("web", 3)
	c.awaitRunning("web", 3)

	assert.Equal(t, []string{"CLOUDNATIVE-2xCPU-4GB", "CLOUDNATIVE-4xCPU-8GB", "CLOUDNATIVE-4xCPU-8GB"}, c.bought())
	assert.Len(t, c.Cloud.Ledger(upcloudtest.CreateRefused), 1, "a sold-out plan is remembered")
}

func TestAnUnrestrictedNodePoolLaunchesNoGPUAndReplacesAnOversizedNode(t *testing.T) {
	c := start(t, setup{cloud: func(cloud *upcloudtest.Cloud) {
		// A GPU plan must not be launched unless the NodePool asks for it, even if it is the cheapest plan.
		cloud.EditCatalog(func(catalog *upcloudtest.Catalog) {
			catalog.Prices["server_plan_GPU-SPOT-8xCPU-64GB-1xL4"] = upcloudtest.Price{Amount: 1, Cents: "0.01"}
		})
	}})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("train", 1, "nvidia.com/gpu=1"))
	c.create(testbed.Deployment("large", 1, "cpu=6", "memory=40Gi"))
	c.awaitRunning("large", 1)
	c.create(testbed.Deployment("small", 1, "cpu=200m"))
	c.awaitRunning("small", 1)

	c.scale("large", 0)
	c.await("the large server to be deleted", func() bool { return len(c.Cloud.Ledger(upcloudtest.ServerDeleted)) > 0 })

	c.awaitRunning("small", 1)
	assert.Equal(t, []string{"CLOUDNATIVE-8xCPU-64GB", "STARTER-1xCPU-2GB"}, c.bought())
	assert.Contains(t, c.awaitEvent("NoGPUNodePool").InvolvedObject.Name, "train")
}

func TestAServerWhoseReplyWasLostIsAdoptedAfterARestart(t *testing.T) {
	c := start(t, setup{})
	c.Cloud.Inject(upcloudtest.Fault{Operation: "createServer", AfterEffect: true, Drop: true, Delay: waitTimeout, Times: 1})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	c.await("the create request to arrive", func() bool { return len(c.bought()) == 1 })

	c.crash()

	c.awaitRunning("web", 1)
	c.awaitEvent("ServerAdopted")
	require.Len(t, c.bought(), 1)
	c.scale("web", 0)
	c.awaitNothingLeft()
}
