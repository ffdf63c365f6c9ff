package dependencies_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestPricesAreLiveWithATokenAndUseTheClustersZoneUnlessAZoneIsGiven(t *testing.T) {
	_, api := testenv.Cloud(t, upcloudtest.Config{})
	type flags struct{ sample, live, ofCluster bool }
	for want, options := range map[flags]dependencies.PriceOptions{
		{sample: true}:                {},
		{live: true}:                  {Client: api, Cluster: upcloudtest.ClusterID, Zone: "fi-hel2"},
		{live: true, ofCluster: true}: {Client: api, Cluster: upcloudtest.ClusterID},
	} {
		source, err := dependencies.ReadPrices(t.Context(), options)

		require.NoError(t, err)
		assert.Equal(t, want, flags{source.Sample, source.Live, source.OfCluster})
		assert.Equal(t, "EUR", source.Currency())
	}
}

func TestTheErrorForAnUnknownClusterNamesTheSetting(t *testing.T) {
	_, api := testenv.Cloud(t, upcloudtest.Config{})

	_, err := dependencies.ReadPrices(t.Context(), dependencies.PriceOptions{Client: api, Cluster: upcloudtest.NetworkID})

	require.ErrorContains(t, err, "UPCLOUD_KUBERNETES_CLUSTER_ID names no cluster")
}
