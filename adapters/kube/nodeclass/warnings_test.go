package nodeclass_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestOnlyLabelsAndTaintsThatTheNodePoolLacksGiveAWarning(t *testing.T) {
	pool := testenv.NodePool()
	pool.Spec.Template.Labels = map[string]string{"same": "1", "differs": "1"}
	pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{{Key: "declared", Effect: corev1.TaintEffectNoSchedule}}
	spec := domain.Spec{
		Labels: map[string]string{"same": "1", "differs": "2"},
		Taints: []domain.Taint{{Key: "declared", Effect: "NoSchedule"}, {Key: "declared", Effect: "NoExecute"}},
	}

	warnings := nodeclass.MissingFromNodePool(spec, pool)

	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0].Cause, "label differs=2")
	assert.Contains(t, warnings[1].Cause, "taint declared:NoExecute")
}

func TestNodePoolLimitsAboveTheFreeQuotaGiveAWarning(t *testing.T) {
	claim := testenv.NodeClaim("web")
	claim.Labels[v1alpha2.LabelCPU] = "4"
	freeQuota := quota.Levels{{Limit: quota.Cores, Allowed: 20, Used: 6, Reserved: 2}}
	for limit, want := range map[string]int{"16": 0, "17": 1} {
		pool := testenv.NodePool()
		pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse(limit)}

		warnings, err := nodeclass.LimitWarnings(t.Context(), testenv.Kubernetes(pool, claim).Build(), freeQuota)

		require.NoError(t, err)
		assert.Len(t, warnings, want, limit)
	}
}
