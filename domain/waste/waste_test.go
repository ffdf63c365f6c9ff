package waste_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

var start = time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return start.Add(time.Duration(minutes) * time.Minute) }

func bought(minute int, pool, workload string) waste.Purchase {
	return waste.Purchase{Batch: at(minute), Pool: pool, Version: "1", Workloads: []string{workload}}
}

func tripped() waste.Breaker {
	b := waste.Breaker{}
	for minute := range 3 {
		b.Wasted(bought(minute, "a", "web"), "a taint", at(minute))
	}
	return b
}

func TestWhichServersAreWasted(t *testing.T) {
	const young, old = waste.MaxAge - time.Second, waste.MaxAge
	for name, c := range map[string]struct {
		server waste.Server
		want   waste.Outcome
	}{
		"dies soon":              {waste.Server{Age: young, Removal: waste.Fault, Initialized: true, Needed: true}, waste.Wasted},
		"drifted from birth":     {waste.Server{Age: young, Removal: waste.Drift, Initialized: true, Needed: true}, waste.Wasted},
		"expires soon":           {waste.Server{Age: young, Removal: waste.Expiry, Initialized: true, Healthy: true, Needed: true}, waste.Wasted},
		"never joined":           {waste.Server{Age: old, Removal: waste.Fault, Needed: true}, waste.Wasted},
		"dies later":             {waste.Server{Age: old, Removal: waste.Fault, Initialized: true, Needed: true}, waste.Undecided},
		"its pods have finished": {waste.Server{Age: young, Removal: waste.Expiry, Initialized: true}, waste.Undecided},
		"reclaimed":              {waste.Server{Age: young, Removal: waste.SpotReclaim, Needed: true}, waste.Undecided},
		"a new template":         {waste.Server{Age: young, Removal: waste.Rollout, Needed: true}, waste.Undecided},
		"consolidated":           {waste.Server{Age: young, Removal: waste.Voluntary, Initialized: true, Healthy: true, Needed: true}, waste.Useful},
		"deleted while booting":  {waste.Server{Age: young, Removal: waste.Voluntary, Needed: true}, waste.Undecided},
		"still young":            {waste.Server{Age: young, Initialized: true, Healthy: true}, waste.Undecided},
		"has lasted":             {waste.Server{Age: old, Initialized: true, Healthy: true}, waste.Useful},
		"has lasted, not Ready":  {waste.Server{Age: old, Initialized: true}, waste.Undecided},
	} {
		assert.Equal(t, c.want, c.server.Outcome(), name)
	}
}

func TestWhichNodesAreWastedWhenTheirPodNeedsAnother(t *testing.T) {
	for node, want := range map[waste.Node]bool{
		{}:                                     true,
		{HasOtherPods: true}:                   false,
		{HasOtherPods: true, RejectsPod: true}: true,
		{HasOwnPods: true, RejectsPod: true}:   false,
		{SinceRegistration: waste.MaxAge}:      false,
	} {
		assert.Equal(t, want, node.IsWasted(), "%+v", node)
	}
}

func TestOneBatchCountsOnce(t *testing.T) {
	b := waste.Breaker{}
	assert.True(t, b.Wasted(bought(0, "a", "web"), "", at(0)))
	for range 16 {
		assert.False(t, b.Wasted(bought(0, "a", "web"), "", at(0)))
	}
	b.Wasted(bought(1, "a", "web"), "", at(1))
	assert.False(t, b[waste.OfPool("a")].IsPaused(at(1)))
}

func TestThePauseDoublesWhilePurchasesKeepBeingWasted(t *testing.T) {
	b := tripped()
	assert.Equal(t, at(12), b[waste.OfPool("a")].PausedUntil)
	assert.Contains(t, b[waste.OfPool("a")].Explain(), "a taint; launches are paused until 2026-12-01T09:12:00Z, or until NodePool a")

	b.Wasted(bought(12, "a", "web"), "", at(13))

	assert.Equal(t, at(33), b[waste.OfPool("a")].PausedUntil)
}

func TestTheCountFollowsPodsAcrossNodePoolsAndANodePoolAcrossPods(t *testing.T) {
	b := waste.Breaker{}
	for i, name := range []string{"a", "b", "c"} {
		b.Wasted(bought(i, name, "web"), "", at(i))
		b.Wasted(bought(i+3, "ci", "job-"+name), "", at(i+3))
	}

	assert.True(t, b[waste.OfWorkload("web")].IsPaused(at(5)))
	for pool, want := range map[string][2]bool{"a": {false, true}, "ci": {true, true}, "other": {false, false}} {
		_, wholePool, found := b.PauseIn(pool, at(5))
		assert.Equal(t, want, [2]bool{wholePool, found}, pool)
	}
}

func TestAUsefulPurchaseEndsOnlyTheRowBeforeIt(t *testing.T) {
	b := waste.Breaker{}
	b.Wasted(bought(0, "a", "web"), "", at(0))
	b.Wasted(bought(2, "a", "web"), "", at(2))

	b.Useful(bought(2, "a", "web"), at(12))
	assert.Len(t, b[waste.OfPool("a")].Batches, 2, "another server of a wasted batch proves nothing")
	b.Useful(bought(1, "a", "web"), at(12))
	assert.Equal(t, []time.Time{at(2)}, b[waste.OfPool("a")].Batches)
	b.Useful(bought(3, "a", "web"), at(13))
	assert.Empty(t, b)
}

func TestAnEditOrADayEndsThePause(t *testing.T) {
	for name, c := range map[string]struct {
		versions map[string]string
		minute   int
		kept     bool
	}{
		"unchanged": {map[string]string{"a": "1", "other": "2"}, 5, true},
		"edited":    {map[string]string{"a": "2"}, 5, false},
		"deleted":   {nil, 5, false},
		"old":       {map[string]string{"a": "1"}, 25 * 60, false},
	} {
		b := tripped()
		b.Forget(c.versions, at(c.minute))
		assert.Equal(t, c.kept, len(b) > 0, name)
	}
}
