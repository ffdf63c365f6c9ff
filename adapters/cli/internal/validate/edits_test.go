package validate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
)

func loadEdits(t *testing.T, text string) (validate.Edits, error) {
	t.Helper()
	core.SetGlobals()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(text))
	require.NoError(t, err)
	return validate.LoadEdits(t.Context(), set)
}

func TestLaterHelmValuesOverrideEarlierOnes(t *testing.T) {
	edits, err := loadEdits(t, "nodeClass: {enabled: true, name: web}\nnodePool: {enabled: true, expireAfter: 10h}\n---\nnodePool: {expireAfter: 20h}")

	require.NoError(t, err)
	require.Len(t, edits.Pools, 1)
	assert.Equal(t, []string{"web", "default"}, []string{edits.Classes[0].Name, edits.Pools[0].Name})
	assert.Equal(t, "web", edits.Pools[0].Spec.Template.Spec.NodeClassRef.Name)
	assert.Equal(t, 20*time.Hour, *edits.Pools[0].Spec.Template.Spec.ExpireAfter.Duration)
}

func TestHelmValuesSetThePoolsLabelsTaintsAndGracePeriodAndTheClasssAnnotations(t *testing.T) {
	edits, err := loadEdits(t, `nodeClass: {enabled: true, annotations: {owner: shop}}
nodePool: {enabled: true, labels: {team: shop}, taints: [{key: shop, effect: NoSchedule}], terminationGracePeriod: 1h}`)

	require.NoError(t, err)
	assert.Equal(t, "shop", edits.Classes[0].Annotations["owner"])
	require.Len(t, edits.Pools, 1)
	for _, pool := range edits.Pools {
		assert.Equal(t, map[string]string{"team": "shop"}, pool.Spec.Template.Labels)
		assert.Equal(t, "shop:NoSchedule", pool.Spec.Template.Spec.Taints[0].ToString())
		assert.Equal(t, time.Hour, pool.Spec.Template.Spec.TerminationGracePeriod.Duration)
	}
}

func TestEditsThatWouldBeRefusedOrIgnoredAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		"nodePool: {enabled: true, expireAftr: 10h}":                                         "expireAfter",
		"nodePool: {enabled: true, annotations: {karpenter.k8s.upcloud/rebalance: 'maybe'}}": `write "true" or "false"`,
		"nodeClass: {enabled: true, spec: {planFilter: {families: [starter]}}}":              "capitals",
		"apiVersion: karpenter.sh/v1\nmetadata: {name: web}":                                 "no kind",
	} {
		_, err := loadEdits(t, text)

		assert.ErrorContains(t, err, want)
	}
}

func TestValuesThatEditAnObjectMustSayWhetherItIsEnabled(t *testing.T) {
	for text, want := range map[string]string{
		"nodePool: {expireAfter: 24h}":                                 "nodePool.enabled",
		"nodePool: {enabled: true}\nnodeClass: {spec: {firewall: {}}}": "nodeClass.enabled",
	} {
		_, err := loadEdits(t, text)

		require.ErrorContains(t, err, want, text)
	}
	for text, pools := range map[string]int{
		"nodePool: {expireAfter: 24h}\n---\nnodePool: {enabled: true}": 1,
		"nodePool: {enabled: false, expireAfter: 24h}":                 0,
	} {
		edits, err := loadEdits(t, text)

		require.NoError(t, err, text)
		assert.Len(t, edits.Pools, pools, text)
	}
}
