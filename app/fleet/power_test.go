package fleet_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

func TestOnlyADrainedServerWithNoVolumeIsStoppedHard(t *testing.T) {
	for name, c := range map[string]struct {
		drain           server.Drain
		hasVolume, hard bool
	}{
		"drained":                             {server.Drained, false, true},
		"not drained":                         {server.NotDrained, false, false},
		"with a volume":                       {server.Drained, true, false},
		"with a pod that tolerates the drain": {server.DrainedWithPodsLeft, false, false},
	} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			// The server is still booting, so this step only reads it.
			_, err := env.Terminate(t.Context(), env.member, c.drain)
			require.ErrorIs(t, err, fault.WrongState)
			if c.hasVolume {
				require.NoError(t, env.cloud.Attach(env.cloud.AddVolume("database", 10), string(env.member.Server)))
			}

			for gone := false; !gone; time.Sleep(5 * time.Second) {
				gone, _ = env.Terminate(t.Context(), env.member, c.drain)
			}

			assert.Equal(t, c.hard, len(env.cloud.Ledger(upcloudtest.PowerCut)) == 1, name)
			assert.Equal(t, c.drain != server.NotDrained, len(env.TeardownTimes().Latest()) == 1, name)
		})
	}
}

func TestAVolumeAttachIsNotTakenForTheReboot(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		time.Sleep(time.Hour)
		require.NoError(t, env.cloud.Attach(env.cloud.AddVolume("database", 10), string(env.member.Server)))

		require.ErrorIs(t, env.Reboot(t.Context(), env.member), fault.WrongState)
		time.Sleep(time.Minute)
		require.NoError(t, env.Reboot(t.Context(), env.member))

		assert.Len(t, env.cloud.Calls("restartServer"), 1)
	})
}

func TestTeardownTimesSurviveARestart(t *testing.T) {
	var times fleet.TeardownTimes
	require.NoError(t, json.Unmarshal([]byte("[25000000000]"), &times))

	stored, err := json.Marshal(&times)

	require.NoError(t, err)
	assert.Equal(t, billing.Durations{25 * time.Second}, times.Latest())
	assert.JSONEq(t, "[25000000000]", string(stored))
}
