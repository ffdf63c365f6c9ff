package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/rig"
)

func TestATeardownSurvivesAnErrorOrACrashAroundEveryCall(t *testing.T) {
	for name, recorded := range map[string]bool{"the root disk is recorded": true, "it must be found": false} {
		t.Run(name, func(t *testing.T) {
			rig.EachMishap(t, func(t *testing.T, mishap *rig.Mishap) {
				w := newWorld(t)
				volume := w.cloud.AddVolume("database", 10)
				require.NoError(t, w.cloud.Attach(volume, string(w.member.Server)))
				if !recorded {
					w.member.RootDisk = ""
				}
				spoilt := rig.Spoilt{Mishap: mishap, Client: w.client}
				servers := fleet.New(fleet.Config{Owner: rig.Owner(), Period: billing.Hour, Servers: spoilt, Disks: spoilt, Tracer: rig.Tracer{}, Meter: &rig.Meter{}})
				time.Sleep(110 * time.Second) // The boot is nearly over.

				for tries := 0; ; tries++ {
					gone, err := servers.Terminate(t.Context(), w.member)
					if !mishap.Restart() && gone {
						break
					}
					require.Less(t, tries, 20, "still failing: %v", err)
					time.Sleep(7 * time.Second)
				}

				assert.Empty(t, w.cloud.Servers())
				require.Len(t, w.cloud.Storages(), 1)
				assert.Equal(t, volume, w.cloud.Storages()[0].UUID)
				assert.Empty(t, w.cloud.Ledger(upcloudtest.PowerCut))
			})
		})
	}
}
