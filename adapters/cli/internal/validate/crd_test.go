package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAdmitAppliesDefaultsNamesUnknownFieldsAndLeavesRulesForLater(t *testing.T) {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass, metadata: {name: a},
  spec: {storage: {sise: 1, tier: ssd}, templateUUID: debian}}`), &object.Object))

	unknown, errs := classSchema().admit(object)

	assert.Equal(t, []string{"spec.storage.sise"}, unknown)
	assert.ElementsMatch(t, []string{"size", "tier", "encrypted"}, classSchema().siblings(unknown[0]))
	require.Len(t, errs, 1)
	assert.Equal(t, "spec.storage.tier", errs[0].Field)
	require.ErrorContains(t, classSchema().checkRules(t.Context(), object).ToAggregate(), "must be a UUID")

	pool := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	poolSchema().admit(pool)
	assert.Contains(t, pool.Object["spec"], "disruption")
}
