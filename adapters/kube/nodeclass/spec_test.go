package nodeclass_test

import (
	"net/netip"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

func parse(t *testing.T, text string) (domain.Spec, error) {
	t.Helper()
	core.SetGlobals()
	var spec v1alpha2.UpCloudNodeClassSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec))
	return nodeclass.Parse(spec)
}

func TestFlagsThatChangeCapacityMeanTheSameAsTypedSettings(t *testing.T) {
	typed, err := parse(t, `kubelet: {maxPods: 50, kubeReserved: {cpu: "0.5", memory: 1Gi}, systemReserved: {pid: 1000},
		evictionHard: {memory.available: 5%, nodefs.available: 2Gi}, clusterDNS: [10.128.0.11]}`)
	require.NoError(t, err)
	flags, err := parse(t, `kubeletArgs: [{key: --max-pods, value: "50"}, {key: kube-reserved, value: "cpu=500m, memory=1024Mi"},
		{key: system-reserved, value: pid=1000}, {key: eviction-hard, value: "memory.available<5%,nodefs.available<2Gi"}, {key: cluster-dns, value: 10.128.0.11}]`)
	require.NoError(t, err)

	assert.Equal(t, typed, flags)
	assert.Equal(t, capacity.Settings{
		MaxPods: 50, KubeReserved: capacity.Amounts{capacity.CPU: 500, capacity.Memory: capacity.GiB}, SystemReserved: capacity.Amounts{"pid": 1000},
		EvictionHard: map[capacity.Signal]capacity.Threshold{capacity.MemoryAvailable: {Percent: 5}, capacity.NodeFSAvailable: {Quantity: 2 * capacity.GiB}},
	}, typed.Kubelet.Capacity)
	assert.Equal(t, []netip.Addr{netip.MustParseAddr("10.128.0.11")}, typed.Kubelet.ClusterDNS)
}

func TestSoftEviction(t *testing.T) {
	spec, err := parse(t, `kubelet: {evictionSoft: {memory.available: 500Mi}, evictionSoftGracePeriod: {memory.available: 1m30s}}`)
	require.NoError(t, err)
	assert.Equal(t, domain.SoftEviction{Threshold: capacity.Threshold{Quantity: 500 * capacity.MiB}, Grace: 90 * time.Second}, spec.Kubelet.EvictionSoft[capacity.MemoryAvailable])
}

func TestUserDataSavedOnWindowsIsNormalized(t *testing.T) {
	spec, err := parse(t, `userData: "\ufeff\r\n#!/bin/sh\r\necho hello\r\n\r\n"`)
	require.NoError(t, err)
	assert.Equal(t, "#!/bin/sh\necho hello\n", spec.UserData)
}

func TestEachMistakeNamesItsField(t *testing.T) {
	for text, want := range map[string]string{
		`sshKeys: ["ssh-ed25519 AAAA"]`:           `spec.sshKeys[0]: is not a single complete public key`,
		`labels: {karpenter.sh/nodepool: a}`:      `spec.labels: "karpenter.sh/nodepool" is set by Karpenter`,
		`labels: {karpenter.k8s.upcloud/mine: a}`: `spec.labels: "karpenter.k8s.upcloud/mine" is set by Karpenter`,
		`labels: {region: eu}`:                    `spec.labels: "region" is set by`,
		`labels: {"a..b/c": d}`:                   `spec.labels: key "a..b/c"`,
		`taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]`: `spec.taints[1]: a:NoSchedule is given twice`,
		`serverLabels: {Managed_By: me}`:                                                                `spec.serverLabels: key "Managed_By" is reserved`,
		`userData: echo hello`:                                                                          `spec.userData: must start with`,
		`userData: "#cloud-config\nruncmd: hunter2"`:                                                    `spec.userData: is not valid cloud-config at line 2; it must`,
		`kubeletArgs: [{key: anonymous-auth, value: "true"}]`:                                           `spec.kubeletArgs[0]: --anonymous-auth cannot be set here`,
		`kubeletArgs: [{key: node-labels, value: a=b}]`:                                                 `use spec.labels`,
		`kubeletArgs: [{key: v}, {key: --v}]`:                                                           `spec.kubeletArgs[1]: --v is given twice`,
		`kubeletArgs: [{key: max-pods, value: many}]`:                                                   `--max-pods must be a number`,
		`kubeletArgs: [{key: kube-reserved, value: memory=1e999999999}]`:                                `is not an amount`,
		`kubelet: {maxPods: 5}, kubeletArgs: [{key: max-pods, value: "6"}]`:                             `also set in spec.kubelet`,
		`kubelet: {evictionSoft: {pid.available: 5%}, evictionSoftGracePeriod: {nodefs.available: 1m}}`: `add a duration for pid.available`,
	} {
		_, err := parse(t, text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEveryFieldAndConditionIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/nodeclass.md")
	require.NoError(t, err)
	text, err := deploy.Manifests.ReadFile("charts/karpenter-upcloud-crd/files/karpenter.k8s.upcloud_upcloudnodeclasses.yaml")
	require.NoError(t, err)
	type schema struct{ Properties map[string]schema }
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &crd))
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	require.NotEmpty(t, root.Properties["spec"].Properties)

	var check func(schema)
	check = func(s schema) {
		for name, field := range s.Properties {
			assert.True(t, regexp.MustCompile("[`.]"+name+"[`.]").Match(manual), name)
			check(field)
		}
	}
	check(root.Properties["spec"])
	check(root.Properties["status"])
	for _, condition := range (&v1alpha2.UpCloudNodeClass{}).StatusConditions().List() {
		assert.Contains(t, string(manual), "`"+condition.Type+"`")
	}
}
