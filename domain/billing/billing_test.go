package billing_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

var launch = time.Date(2026, 11, 2, 9, 17, 0, 0, time.UTC)

func tenPercent(size int, _ time.Time) int { return (size + 9) / 10 }

func TestTheWindowOfASingleNode(t *testing.T) {
	const m, s = time.Minute, time.Second
	for name, c := range map[string]struct {
		node              billing.Node
		age, opens, until time.Duration
	}{
		"empty at minute 23":         {age: 23 * m, opens: 57*m + 5*s, until: 60 * m},
		"empty at minute 70":         {age: 70 * m, opens: 117*m + 5*s, until: 120 * m},
		"late, but still possible":   {age: 59 * m, opens: 57*m + 5*s, until: 60 * m},
		"too late for this hour":     {age: 59*m + 45*s, opens: 117*m + 5*s, until: 120 * m},
		"a clock behind UpCloud's":   {age: -m, opens: 57*m + 5*s, until: 60 * m},
		"pods that need a new node":  {node: billing.Node{HasPods: true, Grace: 30 * s}, opens: 51*m + 35*s, until: 60 * m},
		"a margin beyond the period": {node: billing.Node{Grace: 2 * time.Hour}, age: 59*m + 45*s, opens: -(62*m + 55*s), until: 60 * m},
	} {
		c.node.PaidFrom = launch
		window := billing.Hour.Windows([]billing.Node{c.node}, billing.Pool{Size: 1, Budget: tenPercent}, launch.Add(c.age))[0]

		assert.Equal(t, []time.Duration{c.opens, c.until}, []time.Duration{window.Opens.Sub(launch), window.PaidUntil.Sub(launch)}, name)
	}
}

func TestTwentyNodesStartEarlyUnlessTheyAreWellUsed(t *testing.T) {
	for wellUsed, opens := range map[bool]time.Duration{false: 50*time.Minute + 5*time.Second, true: 57*time.Minute + 5*time.Second} {
		nodes := slices.Repeat([]billing.Node{{PaidFrom: launch, WellUsed: wellUsed}}, 20)

		assert.Equal(t, opens, billing.Hour.Windows(nodes, billing.Pool{Size: 20, Budget: tenPercent}, launch)[0].Opens.Sub(launch))
	}
}

// The model is Karpenter at its slowest: a poll, a validation, a full grace period and a 90 s stop.
func TestEveryEmptyNodeIsRemovedWithinItsFirstHourButNotImmediately(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		grace := time.Duration(rapid.IntRange(0, 30).Draw(t, "grace")) * time.Second
		var nodes []billing.Node
		for i, offset := range rapid.SliceOfN(rapid.IntRange(0, 900), 1, 40).Draw(t, "launches") {
			nodes = append(nodes, billing.Node{Name: fmt.Sprint(i), PaidFrom: launch.Add(time.Duration(offset) * time.Second), Grace: grace})
		}
		for now := launch.Add(15 * time.Minute); len(nodes) > 0; now = now.Add(10 * time.Second) {
			windows := billing.Hour.Windows(nodes, billing.Pool{Size: len(nodes), Budget: tenPercent}, now)
			leaving := slices.DeleteFunc(windows[:tenPercent(len(nodes), now)], func(w billing.Window) bool { return !w.Open(now) })
			if len(leaving) > 0 {
				now = now.Add(15*time.Second + grace)
			}
			for _, w := range leaving {
				lived := now.Add(90 * time.Second).Sub(w.PaidFrom)
				require.True(t, 25*time.Minute < lived && lived < time.Hour, "it lived %s", lived)
				nodes = slices.DeleteFunc(nodes, func(n billing.Node) bool { return n.Name == w.Name })
			}
		}
	})
}

func TestAReplacementNeedsTimeToBoot(t *testing.T) {
	assert.False(t, billing.Hour.TooLateToReplace(billing.Node{PaidFrom: launch}, launch.Add(55*time.Minute)))
	assert.True(t, billing.Hour.TooLateToReplace(billing.Node{PaidFrom: launch}, launch.Add(57*time.Minute)))
}

func TestTheTimeOfSuccessorsCountsInTheMargin(t *testing.T) {
	pool := billing.Pool{Size: 1, Budget: func(int, time.Time) int { return 1 }}
	node := billing.Node{PaidFrom: launch, HasPods: true}
	without := billing.Hour.Windows([]billing.Node{node}, pool, launch)[0].Opens
	node.Successors = 3 * time.Minute

	assert.Equal(t, without.Add(-3*time.Minute), billing.Hour.Windows([]billing.Node{node}, pool, launch)[0].Opens)
	assert.False(t, billing.Hour.TooLateToReplace(node, launch.Add(52*time.Minute)))
	assert.True(t, billing.Hour.TooLateToReplace(node, launch.Add(54*time.Minute)))
}

func TestAnEmptyNodeIsNearlyDueBeforeItsNeighboursMoveTheirPods(t *testing.T) {
	pool := billing.Pool{Size: 1, Budget: func(int, time.Time) int { return 1 }}
	neighbour := billing.Node{PaidFrom: launch, HasPods: true, Grace: 30 * time.Second, Successors: time.Minute}

	assert.True(t, billing.Hour.NearlyDue(launch, billing.Hour.Windows([]billing.Node{neighbour}, pool, launch)[0].Opens))
	assert.False(t, billing.Hour.NearlyDue(launch, launch.Add(48*time.Minute)))
}

func TestAStoppedServerIsDeletedJustBeforeItsHourEndsButNotAtOnce(t *testing.T) {
	for stopped, deleted := range map[int]int{10: 58, 52: 58, 54: 118, 61: 118} {
		at := billing.Hour.DeleteStoppedAt(launch, launch.Add(time.Duration(stopped)*time.Minute))

		assert.InDelta(t, deleted, at.Sub(launch).Minutes(), 0, "stopped at minute %d", stopped)
	}
}
