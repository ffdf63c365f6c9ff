package waste_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

var start = time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return start.Add(time.Duration(minutes) * time.Minute) }

func bought(minute int, pool string, workloads ...string) waste.Purchase {
	return waste.Purchase{Batch: at(minute), Pool: pool, Version: "1", Workloads: workloads}
}

// lose counts a purchase that turns out to be wasted in the minute in which it is made.
func lose(b waste.Breaker, minute int, pool string, workloads ...string) bool {
	return b.Wasted(waste.Waste{Purchase: bought(minute, pool, workloads...), Cause: "a taint", Since: at(minute)}, at(minute))
}

var web = waste.OfWorkload("web")

func tripped() waste.Breaker {
	b := waste.Breaker{}
	for minute := range 3 {
		lose(b, minute, "a", "web")
	}
	return b
}

func TestWhichServersAreWasted(t *testing.T) {
	for name, c := range map[string]struct {
		server waste.Server
		want   waste.Outcome
	}{
		"lost young":             {waste.Server{IsYoung: true, Removal: waste.Lost, Initialized: true, Healthy: true, Needed: true}, waste.Wasted},
		"never joined":           {waste.Server{Removal: waste.Lost, Needed: true}, waste.Wasted},
		"lost later":             {waste.Server{Removal: waste.Lost, Initialized: true, Needed: true}, waste.Undecided},
		"its pods have finished": {waste.Server{IsYoung: true, Removal: waste.Lost, Initialized: true}, waste.Undecided},
		"reclaimed":              {waste.Server{IsYoung: true, Removal: waste.Expected, Needed: true}, waste.Undecided},
		"consolidated":           {waste.Server{IsYoung: true, Removal: waste.Voluntary, Initialized: true, Healthy: true, Needed: true}, waste.Useful},
		"deleted while booting":  {waste.Server{IsYoung: true, Removal: waste.Voluntary, Needed: true}, waste.Undecided},
		"still young":            {waste.Server{IsYoung: true, Initialized: true, Healthy: true}, waste.Undecided},
		"has lasted":             {waste.Server{Initialized: true, Healthy: true}, waste.Useful},
		"has lasted, not Ready":  {waste.Server{Initialized: true}, waste.Undecided},
	} {
		assert.Equal(t, c.want, c.server.Outcome(), name)
	}
}

func TestAServerIsYoungForItsFirstBilledPeriod(t *testing.T) {
	assert.Equal(t, time.Hour, waste.YoungAge(billing.Hour))
	assert.Equal(t, 10*time.Minute, waste.YoungAge(billing.Period(time.Minute)))
}

func TestWhichNodesAreWastedWhenTheirPodNeedsAnother(t *testing.T) {
	for node, want := range map[waste.Node]bool{
		{}:              true,
		{IsTaken: true}: false,
		{IsTaken: true, HadPods: true, RejectsPod: true}:    true,
		{HasOwnPods: true, RejectsPod: true}:                false,
		{SinceRegistration: 10 * time.Minute}:               false,
		{RejectsPod: true, IsCordoned: true}:                true,
		{RejectsPod: true, IsCordoned: true, HadPods: true}: false,
		{RejectsPod: true, PodIsNewer: true}:                true,
		{RejectsPod: true, PodIsNewer: true, HadPods: true}: false,

		{HasDied: true, PodIsNewer: true, HadPods: true, SinceRegistration: 20 * time.Minute}: true,
		{IsForBuffer: true, RejectsPod: true, SinceRegistration: 20 * time.Minute}:            true,
		{IsForBuffer: true, RejectsPod: true, IsCordoned: true}:                               false,
		{HasDied: true, IsCordoned: true, HadPods: true}:                                      false,
	} {
		assert.Equal(t, want, node.IsWasted(), "%+v", node)
	}
}

func TestOneBatchCountsOnce(t *testing.T) {
	b := waste.Breaker{}
	assert.True(t, lose(b, 0, "a", "web"))
	for range 16 {
		assert.False(t, lose(b, 0, "a", "web"))
	}
	lose(b, 1, "a", "web")
	assert.False(t, b[web].IsPaused(at(1)))
}

func TestServersThatFailTogetherAreNoLoop(t *testing.T) {
	b := waste.Breaker{}
	for minute := range 5 {
		b.Wasted(waste.Waste{Purchase: bought(minute, "a", "web"), Since: at(30)}, at(30))
	}

	assert.Len(t, b[web].Batches, 1)
}

func TestThePauseDoublesWhilePurchasesKeepBeingWasted(t *testing.T) {
	b := tripped()
	assert.Equal(t, at(12), b[web].PausedUntil)
	assert.Contains(t, b[web].Explain(), "a taint; launches are paused until 2026-12-01T09:12:00Z, or until NodePool a")

	lose(b, 13, "a", "web")

	assert.Equal(t, at(33), b[web].PausedUntil)
}

func TestWhatIsPaused(t *testing.T) {
	b := waste.Breaker{}
	for i, name := range []string{"a", "b", "c"} {
		lose(b, i, name, "web")
		lose(b, i, "one workload", "picky")
		lose(b, i, "three workloads", "job-"+name)
		lose(b, i, "static")
		b.HoldBack(waste.OfHeldBack(name), "held back", "1", at(i))
	}

	assert.True(t, b[web].IsPaused(at(5)), "the count follows pods across NodePools")
	for pool, want := range map[string]struct{ wholePool, found bool }{
		"a": {false, true}, "one workload": {false, true}, "three workloads": {true, true}, "static": {true, true}, "held back": {}, "other": {},
	} {
		_, wholePool, found := b.PauseIn(pool, at(5))
		assert.Equal(t, want.wholePool, wholePool, pool)
		assert.Equal(t, want.found, found, pool)
	}
}

func TestAUsefulPurchaseEndsOnlyTheRowBeforeIt(t *testing.T) {
	b := waste.Breaker{}
	lose(b, 0, "a", "web")
	lose(b, 2, "a", "web")

	b.Useful(bought(2, "a", "web"), at(12))
	assert.Len(t, b[web].Batches, 2, "another server of a wasted batch proves nothing")
	b.Useful(bought(1, "a", "web"), at(12))
	assert.Equal(t, []time.Time{at(2)}, b[web].Batches)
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

func TestAPauseEndsWhenItsWorkloadIsGone(t *testing.T) {
	b := waste.Breaker{}
	for i, name := range []string{"web", "api", "db"} {
		lose(b, i, "a", name)
	}
	allButWeb := func(subject waste.Subject) bool { return subject != web }

	b.ForgetGone(allButWeb, at(3))
	b.ForgetGone(func(waste.Subject) bool { return true }, at(4))
	b.ForgetGone(allButWeb, at(5))
	assert.True(t, b[waste.OfPool("a")].IsPaused(at(5)), "a pod that is created again does not end it")

	b.ForgetGone(allButWeb, at(6))
	assert.False(t, b[waste.OfPool("a")].IsPaused(at(6)))
	assert.Len(t, b[waste.OfPool("a")].Batches, 2)
}

func TestAWorkloadThatComesBackIsPausedAfterOneServer(t *testing.T) {
	b := tripped()
	for minute := range 2 {
		b.ForgetGone(func(waste.Subject) bool { return false }, at(3+minute))
	}
	assert.False(t, b[web].IsPaused(at(4)))

	lose(b, 10, "a", "web")

	assert.True(t, b[web].IsPaused(at(10)))
}

func TestABatchOfMoreWorkloadsThanAreKeptCountsOnce(t *testing.T) {
	b := waste.Breaker{}
	var workloads []string
	for i := range 200 {
		workloads = append(workloads, fmt.Sprint("app-", i))
	}

	assert.True(t, lose(b, 0, "a", workloads...))
	assert.False(t, lose(b, 0, "a", workloads...))
}

func TestThousandsOfWastedWorkloadsHaveABoundedRecordThatKeepsThePauses(t *testing.T) {
	b := tripped()
	for i := range 3000 {
		wasted := waste.Waste{Purchase: bought(3, "a", fmt.Sprint("job-", i)), Cause: strings.Repeat("x", 500)}
		b.Wasted(wasted, at(3))
	}

	stored, err := json.Marshal(b)
	require.NoError(t, err)
	assert.Less(t, len(stored), 100_000)
	assert.True(t, b[web].IsPaused(at(3)))
}
