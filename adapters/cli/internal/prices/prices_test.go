package prices_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
)

func TestTheSampleHasAPriceForEveryPlan(t *testing.T) {
	var static prices.Static
	origin, err := static.ReadSample("de-fra1")
	require.NoError(t, err)

	assert.Contains(t, origin, "built-in sample")
	assert.Equal(t, "de-fra1", static.Cluster.Zone)
	plans, _ := static.ListPlans(t.Context())
	prices, _ := static.GetPrices(t.Context(), "de-fra1")
	require.NotEmpty(t, plans)
	for _, p := range plans {
		assert.Positive(t, prices.Plans[p.Name], p.Name)
	}
}

func TestAnInvalidCatalogFileIsRejected(t *testing.T) {
	for text, want := range map[string]string{"[]": "one JSON object", strings.Repeat(" ", 16<<20+1): "over 16 MiB"} {
		path := filepath.Join(t.TempDir(), "catalog.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))

		assert.ErrorContains(t, new(prices.Static).ReadFile(path, ""), want)
	}
}
