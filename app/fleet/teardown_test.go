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
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestATeardownCostsSixCallsHoweverOftenCoreAsks(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		members := []server.Member{env.member}
		for i := 1; i < 20; i++ {
			members = append(members, env.add(t, i))
		}
		time.Sleep(time.Hour)
		before := len(env.cloud.Calls())

		var teardowns sync.WaitGroup
		for i, m := range members {
			teardowns.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Millisecond)
				for range 30 {
					_, _ = env.Get(t.Context(), m.Server)
					_, _ = env.Terminate(t.Context(), m, server.NotDrained)
					time.Sleep(2 * time.Second)
				}
			})
		}
		teardowns.Wait()

		calls := map[string]int{}
		for _, call := range env.cloud.Calls()[before:] {
			calls[call.Operation]++
		}
		assert.Empty(t, env.cloud.Storages())
		assert.LessOrEqual(t, calls["listServers"], 7, "one every four seconds of the stop, shared by all")
		delete(calls, "listServers")
		// The first Get comes before the teardown, and is a call of its own.
		assert.Equal(t, map[string]int{"getServer": 20 + 2*20, "stopServer": 20, "deleteServer": 20, "getStorage": 20, "deleteStorage": 20}, calls)
	})
}

func TestATeardownContinuesWhileListingsFailOrOmitItsServer(t *testing.T) {
	for _, injectFault := range []func(*upcloudtest.Cloud){
		func(c *upcloudtest.Cloud) { c.SetListingLag(time.Hour) },
		func(c *upcloudtest.Cloud) {
			c.Inject(upcloudtest.Fault{Operation: "listServers", Status: 403, Code: "SERVER_FORBIDDEN"})
		},
	} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			injectFault(env.cloud)

			gone, err := env.terminate(t, env.member)

			require.NoError(t, err)
			assert.True(t, gone)
			assert.Empty(t, env.cloud.Servers())
		})
	}
}

func TestATeardownKeepsAServerThatLosesItsLabelsWhileItStops(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		time.Sleep(time.Hour)
		_, err := env.Terminate(t.Context(), env.member, server.NotDrained)
		require.NoError(t, err)
		time.Sleep(19 * time.Second)
		_, _ = env.Terminate(t.Context(), env.member, server.NotDrained)
		time.Sleep(5 * time.Second)
		require.NoError(t, env.client.SetServerLabels(t.Context(), env.member.Server, server.Labels{"kept": "by hand"}))

		_, err = env.terminate(t, env.member)

		require.ErrorIs(t, err, fleet.ErrNotOurs)
		assert.Len(t, env.cloud.Servers(), 1)
	})
}

func TestAServerIsNotGoneWhileItsDeleteIsPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := &environment{}
		env.cloud, env.client = testenv.Cloud(t, upcloudtest.Config{Timing: upcloudtest.Timing{Delete: time.Minute}})
		env.Fleet = testenv.Fleet(env.client, &testenv.Meter{})

		gone, err := env.terminate(t, env.add(t, 0))

		require.NoError(t, err)
		assert.True(t, gone)
		assert.Empty(t, env.cloud.Servers())
		assert.Empty(t, env.cloud.Storages())
		assert.Len(t, env.cloud.Calls("deleteServer"), 1)
	})
}
