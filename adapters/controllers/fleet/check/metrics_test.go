package check_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

func countSeries(t *testing.T, registry prometheus.Gatherer, name string) int {
	t.Helper()
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return len(family.GetMetric())
		}
	}
	return 0
}

func TestTheSeriesOfADiskThatWasLeftBehindEndsWhenTheDiskIsGone(t *testing.T) {
	for _, deletedByHand := range []bool{false, true} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			registry := prometheus.NewRegistry()
			meter, err := telemetry.NewMeter(registry)
			require.NoError(t, err)
			env.checker = env.newChecker(meter)
			series := func() int { return countSeries(t, registry, "karpenter_upcloud_disks_left_behind_total") }
			orphan := env.orphan(cpuPlan)
			require.NoError(t, env.cloud.DeleteServer(string(orphan.Server)))
			env.cloud.Inject(upcloudtest.Fault{Operation: "deleteStorage", Status: 403, Code: "STORAGE_FORBIDDEN"})
			env.run(3 * grace)
			env.cloud.SetListingLag(time.Hour)
			env.run(grace)
			require.Equal(t, 1, series(), "absence from a listing does not show that the disk is gone")
			env.cloud.SetListingLag(0)

			env.cloud.ClearFaults()
			if deletedByHand {
				require.NoError(t, env.client.DeleteDisk(t.Context(), orphan.RootDisk))
			}
			env.run(grace)

			require.Empty(t, env.cloud.Storages())
			assert.Zero(t, series(), "deleted by hand: %t", deletedByHand)
		})
	}
}
