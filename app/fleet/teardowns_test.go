package fleet_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/rig"
)

func TestATeardownCostsSixCallsHoweverOftenCoreAsks(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		members := []server.Member{w.member}
		for i := 1; i < 20; i++ {
			members = append(members, w.add(t, i))
		}
		time.Sleep(time.Hour)
		before := len(w.cloud.Calls())

		var teardowns sync.WaitGroup
		for i, m := range members {
			teardowns.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Millisecond)
				for range 30 {
					_, _ = w.Get(t.Context(), m.Server)
					_, _ = w.Terminate(t.Context(), m)
					time.Sleep(2 * time.Second)
				}
			})
		}
		teardowns.Wait()

		calls := map[string]int{}
		for _, call := range w.cloud.Calls()[before:] {
			calls[call.Operation]++
		}
		assert.Empty(t, w.cloud.Storages())
		assert.LessOrEqual(t, calls["listServers"], 7, "one every four seconds of the stop, shared by all")
		delete(calls, "listServers")
		// The first Get comes before the teardown, and is a call of its own.
		assert.Equal(t, map[string]int{"getServer": 20 + 2*20, "stopServer": 20, "deleteServer": 20, "getStorage": 20, "deleteStorage": 20}, calls)
	})
}

func TestATeardownGoesOnWhileListingsFailOrHideItsServer(t *testing.T) {
	for _, spoil := range []func(*upcloudtest.Cloud){
		func(c *upcloudtest.Cloud) { c.SetListingLag(time.Hour) },
		func(c *upcloudtest.Cloud) {
			c.Inject(upcloudtest.Fault{Operation: "listServers", Status: 403, Code: "SERVER_FORBIDDEN"})
		},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			spoil(w.cloud)

			gone, err := w.terminate(t, w.member)

			require.NoError(t, err)
			assert.True(t, gone)
			assert.Empty(t, w.cloud.Servers())
		})
	}
}

func TestATeardownLeavesAServerThatLosesItsLabelsWhileItStops(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.Sleep(time.Hour)
		_, err := w.Terminate(t.Context(), w.member)
		require.NoError(t, err)
		time.Sleep(19 * time.Second)
		_, _ = w.Terminate(t.Context(), w.member)
		time.Sleep(5 * time.Second)
		require.NoError(t, w.client.SetServerLabels(t.Context(), w.member.Server, server.Labels{"kept": "by hand"}))

		_, err = w.terminate(t, w.member)

		require.ErrorIs(t, err, fleet.ErrNotOurs)
		assert.Len(t, w.cloud.Servers(), 1)
	})
}

func TestAServerIsNotGoneWhileItsDeleteIsPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{}
		w.cloud, w.client = rig.Cloud(t, upcloudtest.Config{Timing: upcloudtest.Timing{Delete: time.Minute}})
		w.Fleet = rig.Fleet(w.client, &rig.Meter{})

		gone, err := w.terminate(t, w.add(t, 0))

		require.NoError(t, err)
		assert.True(t, gone)
		assert.Empty(t, w.cloud.Servers())
		assert.Empty(t, w.cloud.Storages())
		assert.Len(t, w.cloud.Calls("deleteServer"), 1)
	})
}
