package billing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// closedFrom allows no disruption from that minute of each hour until the hour ends.
func closedFrom(minute int) billing.Pool {
	return billing.Pool{Size: 1, Budget: func(_ int, at time.Time) int {
		if at.Minute() >= minute {
			return 0
		}
		return 1
	}}
}

func TestANodeLeavesInTheLastOpenBudgetOfItsPaidHour(t *testing.T) {
	clock := func(text string) time.Time {
		at, err := time.Parse(time.TimeOnly, text)
		require.NoError(t, err)
		return at.AddDate(2026, 0, 0)
	}
	for name, c := range map[string]struct {
		paidFrom, now, opens string
		closedFrom           int
		blocked              bool
	}{
		"its turn is open":              {"09:10:00", "09:30:00", "10:07:05", 20, false},
		"its turn is closed":            {"09:40:00", "09:45:00", "10:19:04", 20, false},
		"it closes during the removal":  {"09:22:30", "09:45:00", "10:19:04", 20, false},
		"the last seconds are left":     {"09:40:00", "10:19:30", "10:19:30", 20, false},
		"the last open time has passed": {"09:40:00", "10:25:00", "10:37:05", 20, true},
		"always closed":                 {"09:40:00", "09:45:00", "10:37:05", 0, true},
	} {
		window := billing.Hour.Windows([]billing.Node{{PaidFrom: clock(c.paidFrom)}}, closedFrom(c.closedFrom), clock(c.now))[0]

		assert.Equal(t, c.opens, window.Opens.Format(time.TimeOnly), name)
		assert.Equal(t, c.blocked, window.Blocked, name)
	}
}
