package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const zeroBudget = `disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]}`

// awaitDrift waits until the only NodeClaim has this drift reason, or none.
func (c *cluster) awaitDrift(reason string) {
	c.t.Helper()
	c.await("the drift reason to be "+reason, func() bool {
		drifted := c.claims()[0].StatusConditions().Get(karpv1.ConditionTypeDrifted)
		return drifted == nil && reason == "" || drifted != nil && drifted.Reason == reason
	})
}

func (c *cluster) serversOn(template string) int {
	return len(slices.DeleteFunc(c.Cloud.Servers(), func(s upcloudtest.Server) bool { return s.Template.UUID != template }))
}

func TestEachKindOfChangeDriftsWithItsOwnReasonOrNotAtAll(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass(`labels: {a: b}, serverLabels: {cost-centre: "1", old: x}, taints: [{key: a, effect: PreferNoSchedule}, {key: b, effect: PreferNoSchedule}]`)
	p := pool{requirements: plansIn("CLOUDNATIVE-2xCPU-4GB"), template: "taints: [" + softTaint + "]", spec: zeroBudget}
	c.applyPool(p)
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	c.awaitRunning("web", 1)
	const same = `labels: {a: b}, serverLabels: {cost-centre: "2"}, taints: [{key: b, effect: PreferNoSchedule}, {key: a, effect: PreferNoSchedule}],
  kubelet: {maxPods: 110}, utilityNetworkAccess: true, plan: STARTER-2xCPU-4GB, `

	for spec, reason := range map[string]string{
		"storage: {size: 40}":                                "NodeClassDrifted",
		"planFilter: {maxCPU: 1}":                            "PlanFilterDrifted",
		"templateUUID: 01000000-0000-4000-8000-000160330100": "TemplateDrifted",
	} {
		c.applyClass(same + spec)
		c.awaitDrift(reason)
		c.applyClass(same + "storage: {size: 30, tier: standard}, templateUUID: " + upcloudtest.TemplateID)
		require.True(t, c.awaitClassChecked("default").IsTrue())
		c.awaitDrift("")
	}

	c.await("the labels to change in place", func() bool {
		return c.Cloud.Servers()[0].Labels["cost-centre"] == "2" && c.Cloud.Storages()[0].Labels["cost-centre"] == "2"
	})
	assert.NotContains(t, c.Cloud.Servers()[0].Labels, "old")
	p.spec = neverConsolidate
	c.applyPool(p)
	c.awaitDisruptionRounds(2)
	assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))
	assert.Len(t, c.bought(), 1)
}

func TestANewTemplateReplacesUnpinnedNodesOneAtATimeAndKeepsPinnedNodes(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.apply(classManifest("pinned", "templateUUID: "+upcloudtest.TemplateID))
	for name, replicas := range map[string]int32{"default": 10, "pinned": 1} {
		c.applyPool(pool{name: name, class: name, spec: `disruption: {consolidateAfter: Never, budgets: [{nodes: "1"}]}`})
		d := testbed.Deployment(name, replicas, "cpu=500m")
		d.Spec.Template.Spec.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: name}
		c.create(testbed.Apart(d))
		c.awaitRunning(name, int(replicas))
	}

	patched := c.Cloud.AddTemplate(upcloudtest.Template{UUID: "01000000-0000-4000-8000-000160340200", Title: "UpCloud K8s 1.34", SizeGB: 10})
	c.crash() // Templates are otherwise read every 15 minutes.

	for replaced := 1; replaced <= 10; replaced++ {
		c.await("the next node to be replaced", func() bool { return c.serversOn(upcloudtest.TemplateID) <= 11-replaced })
	}
	c.awaitRunning("default", 10)
	assert.Equal(t, []int{1, 10}, []int{c.serversOn(upcloudtest.TemplateID), c.serversOn(patched)})
	// A node no longer counts against the budget once its stop has been requested.
	extra := 0
	for _, call := range c.Cloud.Calls("createServer", "stopServer")[11:] {
		if call.Operation == "createServer" {
			extra++
		} else if call.Status < 300 {
			extra--
		}
		require.Contains(t, []int{0, 1}, extra, "one replacement at a time, each before its node stops")
	}
}

func TestNodesFollowAClusterUpgradeWithinTheirPDB(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	const pdb = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, maxUnavailable: "
	c.apply(pdb + "0}}")
	c.awaitRunning("web", 1)

	next := c.Cloud.AddTemplate(upcloudtest.Template{Title: "UpCloud K8s 1.35", SizeGB: 10})
	c.Cloud.EditCluster(func(uks *upcloudtest.Cluster) {
		uks.Version = "1.35"
		uks.State = "upgrading"
	})
	c.await("the new version to be seen", func() bool { return c.class("default").Status.KubernetesVersion == "1.35" })
	assert.Equal(t, upcloudtest.TemplateID, c.class("default").Status.Template.UUID, "the template must not change during the upgrade")

	c.Cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.State = "running" })
	c.awaitDrift("TemplateDrifted")
	c.awaitDisruptionRounds(2)
	assert.Len(t, c.Cloud.Calls("createServer", "stopServer"), 1, "the PDB must block the replacement")

	c.apply(pdb + "1}}")
	c.await("the old node to be removed", func() bool { return c.serversOn(upcloudtest.TemplateID) == 0 })
	assert.Equal(t, "v1.35.0", c.node(c.awaitRunning("web", 1)[0].Spec.NodeName).Status.NodeInfo.KubeletVersion)
	assert.Equal(t, 1, c.serversOn(next))
}
