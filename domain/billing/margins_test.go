package billing_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

func TestMarginsFollowWhatWasObservedWithinTheirBounds(t *testing.T) {
	repeat := func(count int, each time.Duration) billing.Durations {
		return slices.Repeat(billing.Durations{each}, count)
	}
	now := time.Now()
	margin := func(observed billing.Observed) time.Duration {
		pool := billing.Pool{Size: 1, Budget: func(int, time.Time) int { return 1 }, Observed: observed}
		window := billing.Hour.Windows([]billing.Node{{PaidFrom: now, HasPods: true}}, pool, now)[0]
		return window.PaidUntil.Sub(window.Opens)
	}
	for name, c := range map[string]struct {
		observed billing.Observed
		longerBy time.Duration
	}{
		"one slow teardown":      {billing.Observed{Teardowns: repeat(1, 4*time.Minute)}, 3 * time.Minute},
		"too few fast teardowns": {billing.Observed{Teardowns: repeat(4, time.Second)}, 0},
		"fast teardowns":         {billing.Observed{Teardowns: repeat(5, time.Second)}, -time.Minute},
		"endless teardowns":      {billing.Observed{Teardowns: repeat(5, time.Hour)}, 8 * time.Minute},
		"one outlier of twenty":  {billing.Observed{Teardowns: repeat(19, 96*time.Second).With(time.Hour)}, 0},
		"slow boots":             {billing.Observed{Boots: repeat(5, 8*time.Minute)}, 5 * time.Minute},
		"fast boots":             {billing.Observed{Boots: repeat(5, time.Second)}, -2 * time.Minute},
		"endless boots":          {billing.Observed{Boots: repeat(5, time.Hour)}, 10 * time.Minute},
	} {
		assert.Equal(t, c.longerBy, margin(c.observed)-margin(billing.Observed{}), name)
	}
}

func TestOnlyTheLatestDurationsAreKept(t *testing.T) {
	var durations billing.Durations
	for i := range 60 {
		durations = durations.With(time.Duration(i))
	}

	assert.Len(t, durations, 50)
	assert.Equal(t, time.Duration(10), durations[0])
}
