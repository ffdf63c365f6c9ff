package repair_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

func TestAnOutageLastsUntilItsCoolDownEnds(t *testing.T) {
	began := time.Unix(1e9, 0)
	healthy := repair.HealthCounts{Total: 9}
	down := repair.HealthCounts{Total: 2, Unhealthy: 2}
	assert.False(t, repair.Outage{}.Observe(healthy, healthy, began).Active(time.Hour, began))
	for toleration, coolDown := range map[time.Duration]time.Duration{time.Hour: 5 * time.Minute, time.Minute: time.Minute} {
		for _, outage := range []repair.Outage{repair.Outage{}.Observe(down, healthy, began), repair.Outage{}.Observe(healthy, down, began)} {
			outage = outage.Observe(healthy, healthy, began.Add(time.Second))
			assert.True(t, outage.Active(toleration, began.Add(coolDown)))
			assert.False(t, outage.Active(toleration, began.Add(coolDown+time.Second)))
		}
	}
}
