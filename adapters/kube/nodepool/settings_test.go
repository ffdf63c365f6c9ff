package nodepool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestANodePoolsLimitIsReadOrIsAnError(t *testing.T) {
	pool := testenv.NodePool()
	limits, err := nodepool.SpendLimits(pool, spend.Limit{})
	require.NoError(t, err)
	assert.False(t, limits.Any())

	pool.Annotations = map[string]string{"karpenter.k8s.upcloud/spend-limit": "0.5"}
	limits, err = nodepool.SpendLimits(pool, spend.LimitOf(1))
	require.NoError(t, err)
	assert.Equal(t, spend.Limits{Cluster: spend.LimitOf(1), Pool: spend.LimitOf(50 * pricing.Cent), PoolName: pool.Name}, limits)

	for _, text := range []string{"", "0,5"} {
		pool.Annotations[v1alpha2.AnnotationSpendLimit] = text
		_, err = nodepool.SpendLimits(pool, spend.Limit{})
		require.ErrorContains(t, err, "such as 2.50")
	}
}
