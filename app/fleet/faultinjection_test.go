package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestATeardownSurvivesAnErrorOrACrashAroundEveryCall(t *testing.T) {
	for name, recorded := range map[string]bool{"the root disk is recorded": true, "it must be found": false} {
		t.Run(name, func(t *testing.T) {
			testenv.ForEachFault(t, func(t *testing.T, injector *testenv.FaultInjector) {
				env := newEnvironment(t)
				volume := env.cloud.AddVolume("database", 10)
				require.NoError(t, env.cloud.Attach(volume, string(env.member.Server)))
				if !recorded {
					env.member.RootDisk = ""
				}
				faulty := testenv.FaultyPorts{FaultInjector: injector, Client: env.client}
				servers := fleet.New(testenv.Owner(), 0, faulty, faulty, testenv.Tracer{}, &testenv.Meter{}, fleet.NewInventory(faulty, testenv.Owner()))
				time.Sleep(110 * time.Second) // The boot is nearly over.

				for tries := 0; ; tries++ {
					gone, err := servers.Terminate(t.Context(), env.member, server.NotDrained)
					if !injector.Restart() && gone {
						break
					}
					require.Less(t, tries, 20, "still failing: %v", err)
					time.Sleep(7 * time.Second)
				}

				assert.Empty(t, env.cloud.Servers())
				require.Len(t, env.cloud.Storages(), 1)
				assert.Equal(t, volume, env.cloud.Storages()[0].UUID)
				assert.Empty(t, env.cloud.Ledger(upcloudtest.PowerCut))
			})
		})
	}
}
