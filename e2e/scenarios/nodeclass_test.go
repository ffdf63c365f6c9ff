package scenarios

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const (
	sshKey    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA it's $(me)"
	longLabel = "node.kubernetes.io/exclude-from-external-load-balancers"
	// softTaint on a NodePool makes core tolerate every PreferNoSchedule taint, including those of the NodeClass.
	softTaint = "{key: from-pool, effect: PreferNoSchedule}"
)

func TestTheAPIServerRejectsInvalidNodeClasses(t *testing.T) {
	c := start(t, setup{})
	for spec, want := range map[string]string{
		`storage: {size: 5}`:                               "spec.storage.size.*from 10 to 4096",
		`storage: {tier: ssd}`:                             "spec.storage.tier.*maxiops",
		`templateUUID: debian`:                             "spec.templateUUID.*must be a UUID",
		`sshKeys: [AAAAC3Nza]`:                             "spec.sshKeys.*public key",
		`labels: {"a b": c}`:                               "spec.labels.*label key",
		`labels: {a: "$(x)"}`:                              "spec.labels.*letters, digits",
		`taints: [{key: a, effect: Never}]`:                `spec.taints\[0\].effect.*NoSchedule`,
		`planFilter: {families: [cloud_native]}`:           "spec.planFilter.families.*capitals",
		`planFilter: {maxCPU: 500m}`:                       "spec.planFilter.maxCPU.*whole number",
		`planFilter: {maxMemory: 64}`:                      "spec.planFilter.maxMemory.*64Gi",
		`kubelet: {kubeReserved: {memory: "1e999999999"}}`: "kubeReserved.memory.*500Mi",
		`kubelet: {evictionHard: {memory: 5%}}`:            "evictionHard.*memory.available",
		`kubelet: {evictionSoft: {memory.available: 5%}}`:  "same signals",
		`kubelet: {imageGCHighThresholdPercent: 70}`:       "must be below",
		`kubelet: {clusterDNS: [dns]}`:                     "clusterDNS.*IP address",
		`kubeletArgs: [{key: "v=2"}]`:                      "key.*name alone",
		`serverLabels: {managed_by: me}`:                   "serverLabels.*another key",
		`serverLabels: {` + longLabel + `: a}`:             "serverLabels.*2 to 32",
		`userData: "#!` + strings.Repeat("a", 17000) + `"`: "spec.userData.*16384",
		`sshKey: []`: "sshKey: field not declared",
	} {
		err := c.Apply(t.Context(), classManifest("bad", spec))
		if assert.Error(t, err, spec) {
			assert.Regexp(t, want, err.Error())
		}
	}
	require.ErrorContains(t, c.Apply(t.Context(), classManifest(strings.Repeat("a", 64), "")), "at most 63 characters")

	recipe, err := os.ReadFile("../../deploy/gpu/nodeclass.yaml")
	require.NoError(t, err)
	c.apply(string(recipe))
	c.apply("{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass, metadata: {name: no-spec}}")
	c.applyClass(`planFilter: {maxCPU: "16", maxMemory: 64Gi}, kubelet: {kubeReserved: {cpu: 1, memory: 4294967296}}, serverGroupUUID: ""`)
	for _, name := range []string{"gpu", "no-spec", "default"} {
		ready := c.awaitClassChecked(name)
		assert.True(t, ready.IsTrue(), "%s: %s", name, ready.Message)
	}
}

func TestEveryFieldOfANodeClassReachesTheNode(t *testing.T) {
	c := start(t, setup{})
	group := c.Cloud.AddServerGroup()
	template := c.Cloud.AddTemplate(upcloudtest.Template{Title: "golden", SizeGB: 20, Zone: "fi-hel2"})
	c.Cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.DefaultRoute = true })
	c.crash()
	c.applyClass(`
  planFilter: {families: [CLOUDNATIVE], maxCPU: 8, maxMemory: 32Gi}, zone: de-fra1, antiAffinity: true,
  templateUUID: ` + template + `, serverGroupUUID: ` + group + `, storage: {size: 60, tier: maxiops, encrypted: true},
  utilityNetworkAccess: false, publicNetworkAccess: false, sshKeys: ["` + sshKey + `"], serverLabels: {cost-centre: "R&D = 7"},
  labels: {` + longLabel + `: "", node-role.kubernetes.io/worker: "yes"}, taints: [{key: soft, value: a, effect: PreferNoSchedule}],
  kubelet: {maxPods: 40, kubeReserved: {cpu: 200m, memory: 300Mi}, systemReserved: {memory: 100Mi, pid: 500}, evictionHard: {memory.available: 7.5%},
    evictionSoft: {nodefs.available: 20%}, evictionSoftGracePeriod: {nodefs.available: 90s}, evictionMaxPodGracePeriod: 45,
    imageGCHighThresholdPercent: 60, imageGCLowThresholdPercent: 0, clusterDNS: [10.128.0.53]},
  kubeletArgs: [{key: pod-max-pids, value: "4096"}, {key: cluster-domain, value: "a \"b\" $(c)\nd"}],
  userData: "#!/bin/sh\necho '$(mine)' >/tmp/mine"`)
	c.applyPool(pool{labels: "team: ai", template: "taints: [" + softTaint + "], startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoSchedule}]", spec: neverConsolidate})
	c.create(testbed.Deployment("web", 1, "cpu=500m", "ephemeral-storage=40Gi"))

	node := c.node(c.awaitRunning("web", 1)[0].Spec.NodeName)

	server := c.Cloud.Servers()[0]
	assert.Equal(t, []any{"CLOUDNATIVE-1xCPU-4GB", template, group, []string{sshKey}}, []any{server.Plan.Name, server.Template.UUID, server.Group, server.SSHKeys})
	assert.Equal(t, []any{60, "maxiops", true}, []any{server.RootDisk.SizeGB, server.RootDisk.Tier, server.RootDisk.Encrypted})
	assert.Equal(t, []string{"R&D = 7", "R&D = 7"}, []string{server.Labels["cost-centre"], server.RootDisk.Labels["cost-centre"]})
	assert.Len(t, server.Addresses, 1)
	assert.Subset(t, node.Labels, map[string]string{longLabel: "", "node-role.kubernetes.io/worker": "yes", "team": "ai"})
	assert.ElementsMatch(t, []corev1.Taint{{Key: "soft", Value: "a", Effect: "PreferNoSchedule"}, {Key: "from-pool", Effect: "PreferNoSchedule"}}, node.Spec.Taints)
	assert.Equal(t, []string{"800m", "40"}, []string{node.Status.Allocatable.Cpu().String(), node.Status.Allocatable.Pods().String()})

	settings, system, err := c.KubeletSettings(t.Context(), server)
	require.NoError(t, err)
	assert.Subset(t, settings.Flags, map[string]string{"pod-max-pids": "4096", "cluster-domain": "a \"b\" $(c)\nd"})
	k := settings.Config
	assert.Equal(t,
		[]any{"20%", "1m30s", int32(45), new(int32(60)), new(int32(0)), []string{"10.128.0.53"}, "500"},
		[]any{k.EvictionSoft["nodefs.available"], k.EvictionSoftGracePeriod["nodefs.available"], k.EvictionMaxPodGracePeriod,
			k.ImageGCHighThresholdPercent, k.ImageGCLowThresholdPercent, k.ClusterDNS, k.SystemReserved["pid"]})
	mine, err := system.ReadFile("/tmp/mine")
	require.NoError(t, err)
	assert.Equal(t, "$(mine)\n", mine)
	assert.Regexp(t, "(?s)spec.zone.*lacks the label.*lacks the taint soft.*spec.antiAffinity", strings.Join(c.class("default").Status.Warnings, "\n"))

	// After one node has been observed, core's allocatable matches the kubelet's exactly.
	c.await("the observed capacity", func() bool { return len(c.class("default").Status.ObservedCapacity) == 2 })
	c.scale("web", 2)
	for _, pod := range c.awaitRunning("web", 2) {
		for _, claim := range c.claims() {
			if claim.Status.NodeName == pod.Spec.NodeName && pod.Spec.NodeName != node.Name {
				reported := c.node(pod.Spec.NodeName).Status.Allocatable
				assert.True(t, equality.Semantic.DeepEqual(reported, claim.Status.Allocatable), "the Node has %v, the NodeClaim has %v", reported, claim.Status.Allocatable)
			}
		}
	}
	assert.Len(t, c.bought(), 2)
}

func TestAnInvalidNodeClassLaunchesNothingAndKeepsExistingNodes(t *testing.T) {
	long(t)
	c := start(t, setup{})
	elsewhere := c.Cloud.AddTemplate(upcloudtest.Template{Title: "golden", SizeGB: 10, Zone: "de-fra1"})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Apart(testbed.Deployment("web", 1, "cpu=500m")))
	c.awaitRunning("web", 1)

	for spec, want := range map[string]string{
		"templateUUID: 01000000-0000-4000-8000-00000000dead":    "spec.templateUUID: there is no template .*correct it",
		"templateUUID: " + elsewhere:                            "spec.templateUUID: .*copy the template to fi-hel2",
		"serverGroupUUID: 0b000000-0000-4000-8000-00000000dead": "spec.serverGroupUUID: .*correct or remove it",
		"sshKeys: [ssh-ed25519 AAAA]":                           `spec.sshKeys\[0\]: .*paste the line`,
		"planFilter: {families: [STRATER]}":                     `spec.planFilter.families: .*"STRATER"; use one of .*STARTER`,
	} {
		c.applyClass(spec)
		ready := c.awaitClassChecked("default")
		require.True(t, ready.IsFalse(), spec)
		assert.Regexp(t, want, ready.Message)
		c.scale("web", 2)
		c.await("the NodePool to show why it is not Ready", func() bool {
			var p karpv1.NodePool
			c.must(c.Client.Get(t.Context(), client.ObjectKey{Name: "default"}, &p))
			return p.StatusConditions().Get(karpv1.ConditionTypeNodeClassReady).Message == ready.Message
		})
		c.awaitDisruptionRounds(1)
		assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted), spec)
	}
	assert.Len(t, c.Cloud.Calls("createServer", "stopServer"), 1)

	c.applyClass("")
	c.awaitRunning("web", 2)
	assert.Len(t, c.Cloud.Calls("createServer", "stopServer"), 2)
}

func TestARejectedCreateRequestPausesTheNodeClass(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.Cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 402, Code: "INSUFFICIENT_CREDITS", Message: "Not enough credits.", Times: 1})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))

	// The NodeClaim gets an event with the same reason, and either may come first.
	assert.Regexp(t, "INSUFFICIENT_CREDITS.*add credit.*paused until", c.awaitEventOn(v1alpha2.Kind, "OutOfCredit").Message)

	c.awaitRunning("web", 1)
	calls := c.Cloud.Calls("createServer")
	require.Len(t, calls, 2)
	assert.GreaterOrEqual(t, calls[1].At.Sub(calls[0].At), time.Minute)
}

func TestADeletedNodeClassWaitsForItsNodeClaimsAndReportsIt(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	c.awaitRunning("web", 1)
	class := c.class("default")

	c.must(c.Client.Delete(t.Context(), class))

	assert.Contains(t, c.awaitEvent("WaitingOnNodeClaims").Message, c.claims()[0].Name)
	c.must(c.Client.Delete(t.Context(), &c.claims()[0]))
	c.awaitNothingLeft()
	c.await("the UpCloudNodeClass to be deleted", func() bool { return c.Client.Get(t.Context(), client.ObjectKeyFromObject(class), class) != nil })
	assert.Len(t, c.bought(), 1)
}
