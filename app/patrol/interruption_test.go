package patrol_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func TestADeadServerIsTornDownWithinAMinute(t *testing.T) {
	for cause, c := range map[string]struct {
		plan    string
		kill    func(*upcloudtest.Cloud, string) error
		avoided []string
	}{
		"reclaimed": {spotPlan, (*upcloudtest.Cloud).StopServer, []string{spotPlan}},
		"stopped":   {cpuPlan, (*upcloudtest.Cloud).StopServer, nil},
		"deleted":   {spotPlan, (*upcloudtest.Cloud).DeleteServer, nil},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			require.NoError(t, c.kill(w.cloud, w.launch(c.plan, 2)[0]))

			w.run(time.Minute)

			assert.Len(t, w.interrupted, 1, cause)
			assert.Len(t, w.cloud.Servers(), 1, cause)
			assert.Len(t, w.cloud.Storages(), 1, cause)
			assert.Equal(t, []string{cause}, w.meter.Counted(ports.Interruptions, "cause"))
			assert.Equal(t, c.avoided, slices.Sorted(maps.Keys(w.stock.Waits())), cause)
		})
	}
}

func TestAServerThatMayBeAliveIsNotInterrupted(t *testing.T) {
	for name, spoil := range map[string]func(*world, string){
		"maintenance": func(w *world, uuid string) { require.NoError(w.t, w.cloud.Maintain(uuid, time.Hour)) },
		"our reboot": func(w *world, uuid string) {
			w.claims[0].Rebooting = true
			require.NoError(w.t, w.cloud.StopServer(uuid))
		},
		"a listing that lags": func(w *world, _ string) { w.cloud.SetListingLag(time.Hour) },
		"a token that is told that nothing exists": func(w *world, _ string) {
			w.alive = true
			w.cloud.EditTrouble(func(t *upcloudtest.Trouble) { t.TokenBlind = true })
		},
		"a token that may not look": func(w *world, _ string) {
			w.cloud.SetListingLag(time.Hour)
			w.cloud.Inject(upcloudtest.Fault{Operation: "getServer", Status: 403, Code: "SERVER_FORBIDDEN"})
		},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			spoil(w, w.launch(cpuPlan, 1)[0])

			w.run(2 * grace)

			assert.Empty(t, w.interrupted, name)
			assert.Empty(t, w.touched(), name)
		})
	}
}

func TestLosingMuchOfTheFleetAtOnceRaisesAnAlarmButSpotGoes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, uuid := range append(w.launch(cpuPlan, 3), w.launch(spotPlan, 3)...) {
			require.NoError(t, w.cloud.StopServer(uuid))
		}

		assert.Contains(t, w.run(time.Minute), "InterruptionHalted")

		assert.Equal(t, []string{"reclaimed", "reclaimed", "reclaimed"}, w.meter.Counted(ports.Interruptions, "cause"))
		assert.Len(t, w.cloud.Servers(), 3)
		assert.Contains(t, w.meter.Counted(ports.Alarms, "loop"), "interruption")
	})
}

func TestCallsDoNotGrowWithTheFleet(t *testing.T) {
	var calls []int
	for _, size := range []int{1, 30} {
		inWorld(t, func(_ *testing.T, w *world) {
			w.launch(cpuPlan, size)
			before := len(w.cloud.Calls())
			w.run(grace - time.Minute)
			calls = append(calls, len(w.cloud.Calls())-before)
		})
	}
	assert.Equal(t, []int{17, 17}, calls, "four listings a minute, and one of disks")
}
