package nodepool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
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

func TestEachSettingIsOnUnlessItIsTurnedOff(t *testing.T) {
	for annotation, edit := range map[[2]string]func(*nodepool.Settings){
		{"unrelated", "false"}:                         func(*nodepool.Settings) {},
		{v1alpha2.AnnotationPaidHour, "false"}:         func(s *nodepool.Settings) { s.PaidHour = false },
		{v1alpha2.AnnotationProtectWorkloads, "false"}: func(s *nodepool.Settings) { s.ProtectWorkloads = false },
		{v1alpha2.AnnotationRebalance, "true"}:         func(s *nodepool.Settings) { s.Rebalance = rebalance.AllNodes },
		{v1alpha2.AnnotationRebalance, "yes"}:          func(s *nodepool.Settings) { s.Rebalance = rebalance.NoNodes },
		{v1alpha2.AnnotationPackForPrice, "false"}: func(s *nodepool.Settings) {
			s.PackForPrice = false
			s.Rebalance = rebalance.NoNodes
		},
	} {
		pool := testenv.NodePool()
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
		pool.Annotations = map[string]string{annotation[0]: annotation[1]}
		want := nodepool.Settings{PaidHour: true, PackForPrice: true, ProtectWorkloads: true, Rebalance: rebalance.NewNodes}
		edit(&want)

		assert.Equal(t, want, nodepool.SettingsOf(pool), annotation)
	}
}
