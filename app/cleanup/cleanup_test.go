package cleanup_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/cleanup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

type environment struct {
	Prices ports.Prices
	Disks  ports.Disks

	cloud *upcloudtest.Cloud
	api   *upcloud.Client
}

func inEnvironment(t *testing.T, test func(*testing.T, *environment)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud, api := testenv.Cloud(t, upcloudtest.Config{Timing: upcloudtest.Timing{Stop: 30 * time.Second}})
		test(t, &environment{api, api, cloud, api})
	})
}

func (env *environment) launch(t *testing.T, name string) server.Server {
	t.Helper()
	created, err := env.api.CreateServer(t.Context(), testenv.Spec(server.Claim{Name: name, UID: name}))
	require.NoError(t, err)
	synctest.Wait()
	return created
}

func TestCleanupPricesAndRemovesServersAndRootDisksButNoDataVolume(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		volume := env.cloud.AddVolume("data", 10)
		require.NoError(t, env.cloud.Attach(volume, string(env.launch(t, "running").ID)))
		require.NoError(t, env.cloud.DeleteServer(string(env.launch(t, "deleted").ID)))
		cleaner := env.cleaner()

		leftovers, err := cleaner.Find(t.Context(), cleanup.NoClaims)

		require.NoError(t, err)
		require.Len(t, leftovers, 2)
		assert.Empty(t, leftovers[1].Server.ID, "a disk alone")
		assert.InDelta(t, env.cloud.Bill().CentsPerHour/100, (leftovers[0].Rate + leftovers[1].Rate).PerHour(), 1e-9)
		for _, leftover := range slices.Concat(leftovers, leftovers) {
			require.NoError(t, cleaner.Remove(t.Context(), leftover), "a removal can be repeated")
		}
		assert.Empty(t, env.cloud.Servers())
		require.Len(t, env.cloud.Storages(), 1)
		assert.Equal(t, volume, env.cloud.Storages()[0].UUID)
	})
}

func TestAFailedListingIsAnErrorAndMissingPricesAreNot(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.launch(t, "running")
		prices := mocks.NewPrices(t)
		prices.EXPECT().ListPlans(mock.Anything).Return(nil, fault.Outage)
		prices.EXPECT().GetPrices(mock.Anything, "fi-hel2").Return(pricing.List{}, fault.Outage)
		env.Prices = prices
		leftovers, err := env.cleaner().Find(t.Context(), cleanup.NoClaims)
		require.NoError(t, err)
		assert.Zero(t, leftovers[0].Rate)

		disks := mocks.NewDisks(t)
		disks.EXPECT().ListDisks(mock.Anything, mock.Anything).Return(nil, fault.Denied)
		disks.EXPECT().GetDisk(mock.Anything, mock.Anything).Return(server.Disk{}, fault.Denied)
		env.Disks = disks
		_, err = env.cleaner().Find(t.Context(), cleanup.NoClaims)
		require.ErrorIs(t, err, fault.Denied)
	})
}

func TestARemovalEndsAtARefusalAndRetriesAnOutageUntilItsDeadline(t *testing.T) {
	for status, want := range map[int]error{http.StatusForbidden: fault.Denied, http.StatusBadGateway: context.DeadlineExceeded} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			leftover := cleanup.Leftover{Server: env.launch(t, "running")}
			env.cloud.Inject(upcloudtest.Fault{Operation: "stopServer", Status: status, Code: "SERVER_FORBIDDEN"})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()

			require.ErrorIs(t, env.cleaner().Remove(ctx, leftover), want)
			assert.Len(t, env.cloud.Servers(), 1)
		})
	}
}

func TestOnlyAServerThatKarpenterDoesNotOwnShowsThatNodeGroupsExist(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.launch(t, "running")
		for _, want := range []bool{false, true} {
			found, err := env.cleaner().ClusterHasNodeGroups(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, found)
			env.cloud.AddServer("node-group", testenv.Owner().ClusterLabels())
		}
	})
}

func (env *environment) cleaner() *cleanup.Cleaner {
	return cleanup.New(testenv.Owner(), testenv.Fleet(env.api, &testenv.Meter{}), env.api, env.Disks, env.Prices)
}
