package fleet_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// inSlowCloud runs the test against a simulator in which each listing takes a second.
func inSlowCloud(t *testing.T, test func(*testing.T, *upcloudtest.Cloud, fleet.Inventory)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		cloud.Inject(upcloudtest.Fault{Delay: time.Second})
		test(t, cloud, fleet.NewInventory(client, testenv.Owner()))
	})
}

func TestConcurrentCallsShareTheNextListing(t *testing.T) {
	inSlowCloud(t, func(t *testing.T, cloud *upcloudtest.Cloud, servers fleet.Inventory) {
		var callers sync.WaitGroup
		callers.Go(func() { assert.Empty(t, servers.RecentSince(t.Context(), time.Now()).Servers) })
		time.Sleep(time.Millisecond)
		cloud.AddServer("made meanwhile", testenv.Owner().Fleet())

		for range 50 {
			callers.Go(func() { assert.Len(t, servers.RecentSince(t.Context(), time.Now()).Servers, 1) })
		}
		callers.Wait()

		assert.Len(t, cloud.Calls(), 2)
	})
}

func TestOneCallersTimeoutDoesNotFailOthers(t *testing.T) {
	inSlowCloud(t, func(t *testing.T, _ *upcloudtest.Cloud, servers fleet.Inventory) {
		shortCtx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()

		require.Error(t, servers.Recent(shortCtx).Err)

		assert.NoError(t, servers.Recent(t.Context()).Err)
	})
}

func TestARecentListingServesOnlyIfItIsLateEnoughAndHasNotFailed(t *testing.T) {
	inSlowCloud(t, func(t *testing.T, cloud *upcloudtest.Cloud, servers fleet.Inventory) {
		since := time.Now()
		time.Sleep(time.Millisecond)
		first := servers.RecentSince(t.Context(), since)

		assert.Equal(t, first.Began, servers.RecentSince(t.Context(), since).Began)
		assert.NotEqual(t, first.Began, servers.RecentSince(t.Context(), first.Began).Began)

		time.Sleep(time.Minute)
		cloud.EditTrouble(func(trouble *upcloudtest.Trouble) { trouble.TokenRevoked = true })
		require.Error(t, servers.RecentSince(t.Context(), since).Err, "the last listing is too old")
		cloud.ClearFaults()
		require.NoError(t, servers.RecentSince(t.Context(), since).Err)
	})
}
