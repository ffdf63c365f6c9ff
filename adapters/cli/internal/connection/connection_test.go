package connection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection/connectiontest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAnotherProvidersObjectsAreLeftOut(t *testing.T) {
	claim := testenv.NodeClaim("foreign")
	claim.Spec.NodeClassRef.Kind = "Other"
	pool := testenv.NodePool()
	pool.Spec.Template.Spec.NodeClassRef.Kind = "Other"
	cluster := connectiontest.New(t, claim, pool, testenv.NodeClaim("ours")).Cluster

	claims, err := kube.ListNodeClaims(t.Context(), cluster)
	require.NoError(t, err)
	pools, err := kube.ListNodePools(t.Context(), cluster)
	require.NoError(t, err)

	require.Len(t, claims, 1)
	assert.Equal(t, "ours", claims[0].Name)
	assert.Empty(t, pools)
}
