package plans_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/plans"
)

func TestAQueryFiltersAndSortsThePlans(t *testing.T) {
	sample, err := dependencies.ReadPrices(t.Context(), dependencies.PriceOptions{})
	require.NoError(t, err)
	for first, query := range map[string]plans.Query{
		"STARTER-1xCPU-2GB":        {Sort: "price"},
		"STARTER-4xCPU-8GB":        {Sort: "price", MinCPU: 3},
		"PREMIUM-1xCPU-2GB":        {Sort: "memory", Families: []string{"premium"}},
		"GPU-SPOT-8xCPU-64GB-1xL4": {Sort: "price", GPU: true},
	} {
		table, err := plans.List(t.Context(), sample, query)

		require.NoError(t, err)
		assert.Equal(t, first, table.Plans[0].Name)
	}
}
