package spend_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

var start = time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return start.Add(time.Duration(minutes) * time.Minute) }

func noEstimate(string) pricing.Rate { return 0 }

type ledger struct {
	spend.Ledger
	limits spend.Limits
}

func limitedTo(cents pricing.Rate) *ledger {
	return &ledger{Ledger: spend.Ledger{Period: billing.Hour, Since: start}, limits: spend.Limits{Cluster: spend.LimitOf(cents * pricing.Cent), PoolName: "web"}}
}

func serverOf(id server.ID, created time.Time) server.Server {
	labels, _ := server.Owner{}.Label(server.Claim{UID: string(id), Pool: "web"}, nil)
	return server.Server{ID: id, Plan: "plan", Created: created, Labels: labels}
}

// buy creates the server unless it must wait.
func (l *ledger) buy(id server.ID, cents pricing.Rate, minute int, replaces ...server.ID) spend.Admission {
	admission := l.Reserve(spend.Launch{ClaimUID: string(id), Plan: "plan", Rate: cents * pricing.Cent, Limits: l.limits, Replaces: replaces}, at(minute))
	if admission.Decision != spend.MustWait {
		l.Found(serverOf(id, at(minute)), at(minute), noEstimate)
	}
	return admission
}

func (l *ledger) remove(id server.ID, minute int) {
	l.Existed(id, at(minute))
	l.Gone(id, at(minute))
}

func (l *ledger) usedCents(minute int) pricing.Rate {
	return l.Levels(l.limits, at(minute))[0].Used / pricing.Cent
}

func TestAMalformedLimitIsNeverNoLimit(t *testing.T) {
	for text, cents := range map[string]pricing.Rate{"2.50": 250, "3\n": 300, "  4  ": 400, "0": 0, "1e+06": 100_000_000} {
		limit, err := spend.ParseLimit(text)
		require.NoError(t, err, text)
		assert.Equal(t, spend.LimitOf(cents*pricing.Cent), limit, text)
	}
	for _, text := range []string{"", "2,50", "-1", "€2", "2.50 EUR", "2.50/h", "NaN", "Inf", "none", "1e99", "0x10", "٢"} {
		_, err := spend.ParseLimit(text)
		assert.Error(t, err, text)
	}
}

func TestADeletedServerCountsUntilItsPaidHourEnds(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 4, 0)
	l.buy("b", 4, 10)
	l.remove("a", 70)
	l.remove("b", 15)

	assert.Equal(t, []pricing.Rate{8, 4, 4, 0}, []pricing.Rate{l.usedCents(69), l.usedCents(70), l.usedCents(119), l.usedCents(120)})
}

func TestAServerThatIsFoundGoneMayHaveBegunAnotherHour(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 4, 0)

	l.Gone("a", at(61))

	assert.EqualValues(t, 4, l.usedCents(119))
}

func TestALaunchThatMustWaitIsToldWhenRoomReturns(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 3, 0)
	l.buy("b", 3, 10)
	l.buy("c", 3, 10)
	l.remove("a", 20)
	l.remove("b", 20)

	for cents, want := range map[pricing.Rate]string{
		4:  "needs 0.0400 EUR/hour; the cluster's spend limit is 0.1000 EUR/hour, and 0.0900 is in use; room returns at 10:00:00 UTC",
		5:  "room returns at 10:10:00 UTC",
		8:  "room returns when a running node has been removed",
		11: "only if the limit is raised",
	} {
		admission := l.buy("d", cents, 30)
		assert.Equal(t, spend.MustWait, admission.Decision)
		assert.Contains(t, admission.Shortfall.Explain("EUR"), want)
	}
	assert.Equal(t, spend.WithinLimits, l.buy("d", 1, 30).Decision)
}

func TestANodePoolsLimitCountsOnlyItsOwnServers(t *testing.T) {
	l := limitedTo(100)
	l.buy("a", 50, 0)
	l.limits.PoolName = "ci"
	l.limits.Pool = spend.LimitOf(5 * pricing.Cent)

	assert.Equal(t, spend.WithinLimits, l.buy("b", 5, 0).Decision)
	assert.Equal(t, "ci", l.buy("c", 1, 0).Shortfall.Pool)
	assert.Equal(t, spend.MustWait, l.buy("c", 1, 0, "a").Decision, "it would raise this NodePool's cost for good")
}

func TestOneReplacementAtATimeMayExceedTheLimit(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 5, 0)
	l.buy("b", 5, 0)

	assert.Equal(t, spend.MustWait, l.buy("larger", 6, 10, "a").Decision)
	assert.Equal(t, spend.AllowedAsReplacement, l.buy("a1", 3, 10, "a").Decision)
	assert.Equal(t, spend.MustWait, l.buy("a2", 3, 10, "a").Decision, "the parts of one replacement add up")
	assert.Equal(t, spend.AllowedAsReplacement, l.buy("a2", 2, 10, "a").Decision)
	l.remove("a", 15)
	assert.Equal(t, spend.MustWait, l.buy("b1", 5, 59, "b").Decision)
	assert.Equal(t, spend.AllowedAsReplacement, l.buy("b1", 5, 60, "b").Decision)
}

func TestAServerThatWasRemovedAfterAFaultGetsOneReplacement(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 5, 0)
	l.buy("b", 5, 0)
	for _, id := range []server.ID{"a", "b"} {
		l.SetAwaitsRepair(id, true)
		l.remove(id, 10)
	}
	assert.Zero(t, l.Levels(l.limits, at(10))[0].Free())
	assert.Equal(t, spend.MustWait, l.buy("backlog", 5, 10).Decision)
	l.limits = spend.Limits{Cluster: l.limits.Cluster, PoolName: "static", Repairs: spend.RepairsOwnPool}
	assert.Equal(t, spend.MustWait, l.buy("of another NodePool", 5, 10).Decision)
	l.limits.Repairs = spend.RepairsAnyPool

	assert.Equal(t, 5*pricing.Cent, l.Levels(l.limits, at(10))[0].Free())
	assert.Equal(t, spend.MustWait, l.buy("larger", 6, 10).Decision)
	assert.Equal(t, spend.AllowedAsReplacement, l.buy("a1", 5, 10).Decision)
	assert.Zero(t, l.Levels(l.limits, at(10))[0].Free())
	assert.Equal(t, spend.MustWait, l.buy("b1", 5, 10).Decision)
}

func TestAServerThatHasItsReplacementGetsNoRepair(t *testing.T) {
	l := limitedTo(20)
	l.limits.Repairs = spend.RepairsAnyPool
	l.buy("a", 5, 0)
	l.buy("b", 5, 0)
	assert.Equal(t, spend.WithinLimits, l.buy("merged", 9, 10, "a", "b").Decision)
	l.SetAwaitsRepair("a", true)

	assert.Equal(t, spend.MustWait, l.buy("a1", 5, 10).Decision)
}

func TestALimitBelowTheRunningCostStillAllowsReplacements(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 5, 0)
	l.buy("b", 5, 0)
	l.limits.Cluster = spend.LimitOf(0)

	assert.Equal(t, spend.AllowedAsReplacement, l.buy("a1", 5, 10, "a").Decision)
	l.remove("a", 15)
	assert.Equal(t, spend.MustWait, l.buy("b1", 5, 20, "b").Decision)
	assert.Equal(t, spend.AllowedAsReplacement, l.buy("b1", 5, 60, "b").Decision)
}

func TestARequestWithAnUnknownOutcomeCountsUntilListingsShowNoServer(t *testing.T) {
	l := limitedTo(10)
	l.Reserve(spend.Launch{ClaimUID: "a", Plan: "plan", Rate: 4 * pricing.Cent, Limits: l.limits}, at(0))

	assert.EqualValues(t, 4, l.usedCents(30), "nothing is known during an outage")
	l.Listed(nil, at(30), noEstimate)
	assert.EqualValues(t, 4, l.usedCents(30))
	l.Listed(nil, at(34), noEstimate)
	assert.Zero(t, l.usedCents(34))
	l.Listed(nil, at(38), noEstimate)
	assert.Empty(t, l.Servers)
}

func TestAListingThatBeganBeforeADeletionDoesNotUndoIt(t *testing.T) {
	l := limitedTo(10)
	l.buy("a", 4, 0)
	l.remove("a", 10)

	l.Listed([]server.Server{serverOf("a", at(0))}, at(9), noEstimate)
	assert.Zero(t, l.usedCents(60))
	l.Listed([]server.Server{serverOf("a", at(0))}, at(11), noEstimate)
	assert.EqualValues(t, 4, l.usedCents(60))
}

func TestEachStartedHourIsReportedOnce(t *testing.T) {
	l := limitedTo(100)
	all := func(spend.Series) bool { return true }
	series := spend.Series{Pool: "web", Plan: "plan"}
	l.buy("a", 4, 0)

	assert.Empty(t, l.Report(func(spend.Series) bool { return false }))
	assert.Equal(t, []spend.Charge{{Series: series, Cost: 0.04, IsPurchase: true}}, l.Report(all))
	l.Existed("a", at(59))
	assert.Empty(t, l.Report(all))
	l.remove("a", 121)
	assert.Equal(t, []spend.Charge{{Series: series, Cost: 0.08}}, l.Report(all))

	l.Found(serverOf("older", at(-150)), at(130), func(string) pricing.Rate { return pricing.Cent })
	assert.Equal(t, []spend.Charge{{Series: series, Cost: 0.02}}, l.Report(all), "only the hours that began since accounting did")
}

func TestTheHoursBegunInAnyPeriodExceedTheLimitByOneReplacementAtMost(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		const limit, largest = 20, 8
		l := limitedTo(limit)
		type life struct {
			cents       pricing.Rate
			from, until int
		}
		lives := map[server.ID]*life{}
		var running []server.ID
		minute := 0
		for step := range 60 {
			minute += rapid.IntRange(0, 15).Draw(t, "wait")
			id := server.ID(fmt.Sprint(step))
			cents := pricing.Rate(rapid.IntRange(1, largest).Draw(t, "cents"))
			old := slices.Clone(running[:min(len(running), rapid.IntRange(0, 1).Draw(t, "replaced"))])
			if rapid.IntRange(0, 3).Draw(t, "action") > 0 {
				if l.buy(id, cents, minute, old...).Decision == spend.MustWait {
					continue
				}
				lives[id] = &life{cents, minute, math.MaxInt32}
				running = append(running, id)
			}
			for _, gone := range old {
				if rapid.Bool().Draw(t, "failed") {
					l.SetAwaitsRepair(gone, true)
					l.limits.Repairs = spend.RepairsAnyPool
				}
				l.remove(gone, minute)
				lives[gone].until = minute
				running = running[1:]
			}

			var billed pricing.Rate
			for _, s := range lives {
				if lastBegan := s.from + (min(s.until, minute)-s.from)/60*60; lastBegan > minute-60 {
					billed += s.cents
				}
			}
			require.Equal(t, billed, l.usedCents(minute))
			require.LessOrEqual(t, billed, pricing.Rate(limit+largest))
		}
	})
}

func TestANodesCostIsDividedByRequests(t *testing.T) {
	node := capacity.Amounts{capacity.CPU: 4000, capacity.Memory: 8}

	shares, idle := spend.Shares(node, map[string]capacity.Amounts{"shop": {capacity.CPU: 2000, capacity.Memory: 2}, "ci": {capacity.CPU: 1000}})
	assert.Equal(t, map[string]float64{"shop": 0.375, "ci": 0.125}, shares)
	assert.InDelta(t, 0.5, idle, 1e-9)

	shares, idle = spend.Shares(node, map[string]capacity.Amounts{"shop": {capacity.CPU: 9000, capacity.Memory: 9}})
	assert.Equal(t, map[string]float64{"shop": 1}, shares)
	assert.Zero(t, idle)
}
