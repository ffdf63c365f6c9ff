package check_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// lostReply makes a server as the launcher does, and gives it no NodeClaim.
func (env *environment) lostReply() ports.LaunchedClaim {
	claim := env.orphan(cpuPlan)
	created, err := env.client.GetServer(env.t.Context(), claim.Server)
	require.NoError(env.t, err)
	require.NoError(env.t, env.client.SetServerLabels(env.t.Context(), created.ID, created.Labels.MarkedJoining()))
	return claim
}

func TestServersThatNeverJoinedAreDeletedHoweverManyAndOthersStayProtected(t *testing.T) {
	for _, protected := range []int{0, 3} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			for range 20 {
				env.lostReply()
			}
			for range protected {
				env.orphan(cpuPlan)
			}

			reasons := env.run(3 * grace)

			assert.Len(t, env.cloud.Servers(), protected)
			assert.Len(t, env.cloud.Storages(), protected)
			assert.Equal(t, protected > 0, slices.Contains(reasons, "SweepHalted"))
		})
	}
}

func TestRegistrationPutsAServerUnderTheSafetyStop(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		for range 5 {
			env.claims = append(env.claims, env.lostReply())
		}
		env.claims[0].NodeName = ""
		before := len(env.cloud.Ledger(upcloudtest.ServerRelabelled))
		env.run(time.Minute)
		assert.Len(t, env.cloud.Ledger(upcloudtest.ServerRelabelled), before+4)

		env.claims = nil

		assert.Contains(t, env.run(3*grace), "SweepHalted")
		assert.Len(t, env.cloud.Servers(), 4)
	})
}

func TestAnOrphansGracePeriodCarriesOnAfterARestart(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.orphan(cpuPlan)
		env.run(grace - time.Minute)
		timers, err := env.timers.MarshalJSON()
		require.NoError(t, err)

		env.checker = env.newChecker(&env.meter)
		require.NoError(t, env.timers.UnmarshalJSON(timers))
		env.run(3 * time.Minute)

		assert.Empty(t, env.cloud.Servers())
	})
}
