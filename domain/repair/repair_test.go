package repair_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

func TestARebootComesFirstAndHasTheRestOfTheToleration(t *testing.T) {
	assert.ElementsMatch(t, []repair.Rule{
		{Symptom: repair.NotReady, After: 10 * time.Minute, Reboot: true, DrainLimit: time.Minute},
		{Symptom: repair.NotReady, After: 30 * time.Minute, DrainLimit: 10 * time.Minute},
		{Symptom: repair.Unreachable, After: 10 * time.Minute, Reboot: true},
		{Symptom: repair.Unreachable, After: 30 * time.Minute},
		{Symptom: repair.Deadlocked, After: 10 * time.Minute, Reboot: true, DrainLimit: time.Minute},
		{Symptom: repair.ReadOnlyDisk, After: 30 * time.Minute, DrainLimit: 10 * time.Minute},
	}, repair.Rules(repair.DefaultToleration))
	assert.Equal(t, 20*time.Minute, repair.RebootTimeout(repair.DefaultToleration))
}

func TestAnOutageIsMostNodesAndMoreThanOne(t *testing.T) {
	for counts, outage := range map[repair.HealthCounts]bool{
		{Total: 1, Unhealthy: 1}: false, {Total: 2, Unhealthy: 1}: false, {Total: 2, Unhealthy: 2}: true,
		{Total: 4, Unhealthy: 2}: false, {Total: 4, Unhealthy: 3}: true,
	} {
		assert.Equal(t, outage, counts.IsOutage(), "%+v", counts)
	}
}

func TestAShortTolerationDoesNotShortenTheInitializationDeadline(t *testing.T) {
	assert.Equal(t, 30*time.Minute, repair.InitializationDeadline(time.Minute))
	assert.Equal(t, time.Hour, repair.InitializationDeadline(time.Hour))
}
