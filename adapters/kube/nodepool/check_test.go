package nodepool_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

func market() nodepool.Catalog {
	m := nodepool.Catalog{Zone: "fi-hel2", OtherResources: []corev1.ResourceName{"example.com/fuse"}}
	for _, p := range []plan.Plan{
		{Name: "small", Family: "STARTER", Cores: 2, MemoryMiB: 16384},
		{Name: "large", Family: "PREMIUM", Cores: 4, MemoryMiB: 8192},
	} {
		m.Offers = append(m.Offers, offer.Offer{Plan: p, Node: capacity.Predict(p, plan.Disk{SizeGB: 30}, capacity.Settings{}, nil)})
	}
	return m
}

func warningsOf(t *testing.T, text string) string {
	t.Helper()
	core.SetGlobals()
	var pool karpv1.NodePool
	require.NoError(t, kubeyaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "OURS", v1alpha2.Group)), &pool))
	return strings.Join(advice.Lines(nodepool.Warnings(&pool, market())), "\n")
}

func requiring(requirement string) string {
	return "spec: {template: {spec: {requirements: [{" + requirement + "}]}}}"
}

func TestEachMistakeGetsOneWarning(t *testing.T) {
	for text, want := range map[string]string{
		"metadata: {annotations: {OURS/paid-hours: 'false'}}":                                   `did you mean karpenter.k8s.upcloud/paid-hour\?`,
		"metadata: {annotations: {karpenter.sh/spend-limit: '2'}}":                              `did you mean karpenter.k8s.upcloud/spend-limit\?`,
		"metadata: {annotations: {karpenter.upcloud.com/rebalance: 'true'}}":                    `did you mean karpenter.k8s.upcloud/rebalance\?`,
		"metadata: {annotations: {OURS/protect-workloads: 'no'}}":                               `"no" is not understood`,
		"metadata: {annotations: {OURS/colour: red}}":                                           `use one of`,
		"metadata: {annotations: {OURS/pack-for-price: 'False'}}":                               `"False" is not understood`,
		"metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}":                        `move it to spec.template`,
		"metadata: {annotations: {karpenter.k8s.aws/x: a}}":                                     `another provider's key`,
		"metadata: {labels: {OURS/paid-hour: 'false'}}":                                         `no effect here`,
		"spec: {template: {metadata: {annotations: {OURS/spend-limit: '2'}}}}":                  `no effect here`,
		"spec: {template: {metadata: {annotations: {karpenter.sh/do-not-evict: 'true'}}}}":      `did you mean karpenter.sh/do-not-disrupt`,
		"spec: {template: {metadata: {labels: {eks.amazonaws.com/nodegroup: a}}}}":              `another provider's key`,
		"spec: {template: {spec: {startupTaints: [{key: ebs.csi.aws.com/agent-not-ready}]}}}":   `nothing removes here`,
		"spec: {template: {spec: {expireAfter: 30m}}}":                                          `billed for a whole hour`,
		requiring("key: karpenter.k8s.aws/instance-category, operator: Exists"):                 `use karpenter.k8s.upcloud/instance-family`,
		requiring("key: OURS/instance-family, operator: NotIn, values: [starter]"):              `excludes nothing; did you mean STARTER\?`,
		requiring("key: kubernetes.io/arch, operator: In, values: [amd64, arm64]"):              `values\[1\]: .*"arm64", so it allows nothing`,
		requiring("key: OURS/instance-memory, operator: Gt, values: ['16']"):                    `write 16384`,
		requiring("key: topology.kubernetes.io/zone, operator: In, values: [fi-hel1, fi-hel2]"): `values\[0\]: .*one zone`,
		"spec: {limits: {cpu: 100Gi}}":                                                          `amount of bytes`,
		"spec: {limits: {nvidia.com/gpu: 0}}":                                                   `the only limit`,
		"spec: {limits: {cpus: 2}}":                                                             `limits nothing; did you mean cpu\?`,
		"spec: {limits: {cpu: 1}}":                                                              `1 allows no node: the smallest plan, small, has 2`,
		"spec: {limits: {memory: 64}}":                                                          `64 allows no node.*unit`,
		"spec: {limits: {nvidia.com/gpu: 4}}":                                                   `none of the NodePool's plans has`,
		"spec: {limits: {cpu: 3, memory: 9Gi}}":                                                 `together they allow no node`,
		"spec: {replicas: 3, limits: {nodes: 2}}":                                               `below the 3 replicas`,
	} {
		assert.Regexp(t, `^[^\n]*`+want+`[^\n]*$`, warningsOf(t, text), text)
	}
}

func TestWhatHasAnEffectGetsNoWarning(t *testing.T) {
	for _, text := range []string{
		"metadata: {annotations: {OURS/paid-hour: 'false', OURS/spend-limit: '2', karpenter.sh/nodepool-hash: '1', example.com/rebalance: x, meta.helm.sh/release-name: a}}",
		"spec: {limits: {cpu: 2, memory: 16Gi, nodes: 1, nvidia.com/gpu: 0, example.com/fuse: 1}}",
		"spec: {template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}, spec: {expireAfter: Never}}}",
		requiring("key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]"),
		requiring("key: team, operator: In, values: [a, b]"),
		"metadata: {annotations: {OURS/protect-workloads: 'false'}}",
		"spec: {template: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: 'true'}}}}",
	} {
		assert.Empty(t, warningsOf(t, text), text)
	}
}
