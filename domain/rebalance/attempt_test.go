package rebalance_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

func TestWhenASearchIsRepeated(t *testing.T) {
	ended := time.Unix(1000, 0)
	for name, c := range map[string]struct {
		rested time.Duration
		edit   func(last, next *rebalance.Attempt)
		want   bool
	}{
		"nothing has changed":    {time.Hour, func(_, _ *rebalance.Attempt) {}, false},
		"the cluster, just now":  {10 * time.Second, func(_, next *rebalance.Attempt) { next.ClusterChanged = ended }, false},
		"the cluster":            {time.Minute, func(_, next *rebalance.Attempt) { next.ClusterChanged = ended }, true},
		"it ran out of time":     {time.Minute, func(last, _ *rebalance.Attempt) { last.WasCutShort = true }, true},
		"another node is due":    {10 * time.Second, func(_, next *rebalance.Attempt) { next.Due = []string{"b"} }, true},
		"the same, with no rest": {3 * time.Second, func(_, next *rebalance.Attempt) { next.Due = []string{"b"} }, false},
		"a larger budget":        {10 * time.Second, func(_, next *rebalance.Attempt) { next.Budget = 2 }, true},
		"no budget":              {time.Hour, func(_, next *rebalance.Attempt) { *next = rebalance.Attempt{Began: next.Began, Due: []string{"b"}} }, false},
	} {
		last := rebalance.Attempt{Began: ended.Add(-time.Second), Ended: ended, Due: []string{"a"}, Budget: 1}
		next := rebalance.Attempt{Began: ended.Add(c.rested), Due: []string{"a"}, Budget: 1}
		c.edit(&last, &next)

		assert.Equal(t, c.want, next.IsWorthItsTime(last), name)
	}
}

func TestASearchEndsAtTheNextRemoval(t *testing.T) {
	now := time.Unix(1000, 0)
	for until, want := range map[time.Duration]time.Duration{
		time.Hour: time.Minute, 20 * time.Second: 20 * time.Second, time.Second: 5 * time.Second, -time.Second: 5 * time.Second, -time.Hour: time.Minute,
	} {
		assert.Equal(t, want, rebalance.SearchTime(now.Add(until), now), until)
	}
	assert.Equal(t, time.Minute, rebalance.SearchTime(time.Time{}, now))
}

func TestAPodsShareFollowsItsLargestRequest(t *testing.T) {
	assert.Equal(t, []pricing.Rate{750, 250}, rebalance.PodShares(1000, [][]float64{{0.375, 0.1}, {0.05, 0.125}}))
}
