package load_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

var (
	noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	pod  = offer.Size{MilliCPU: 500, MemoryBytes: 1 << 30, Pods: 1}

	small = plan("small", 1, 12)
	best  = plan("best", 7, 30)
	huge  = plan("huge", 70, 250)
	worth = offer.NewWorth([]offer.SizedPlan{small, best, huge})
)

func plan(name string, pods float64, price pricing.Rate) offer.SizedPlan {
	return offer.SizedPlan{Name: name, Allocatable: pod.Times(pods), Price: price * pricing.Cent}
}

// pool plays changes of a NodePool's load, from noon on.
type pool struct {
	history   load.History
	now       time.Time
	period    billing.Period
	unmovable bool
}

func newPool() *pool { return &pool{now: noon, period: billing.Hour} }

// change adds or removes pods, and lets time pass.
func (p *pool) change(pods int, then time.Duration) *pool {
	var arrivals []load.Arrival
	for range pods {
		arrivals = append(arrivals, load.Arrival{Pod: load.Pod{Requests: pod, IsUnmovable: p.unmovable}, Created: p.now})
	}
	p.history = p.history.WithArrivals(arrivals, p.period, p.now).WithRequests(p.history.Present.Plus(pod.Times(float64(pods))), p.period, p.now)
	p.now = p.now.Add(then)
	return p
}

func (p *pool) repeat(times, pods int, every time.Duration) *pool {
	for range times {
		p.change(pods, every)
	}
	return p
}

func (p *pool) recent() load.Recent { return p.history.At(p.period, p.now) }

func TestALargerPlanIsBoughtOnlyForPodsThatAreLikelyToCome(t *testing.T) {
	oneAtATime := newPool()
	for range 12 {
		oneAtATime.change(1, 2*time.Minute).change(-1, 3*time.Minute)
	}
	for name, c := range map[string]struct {
		pool *pool
		want string
	}{
		"a first batch":                {newPool(), "small"},
		"the rest of a first batch":    {newPool().change(100, 30*time.Second), "small"},
		"one large batch before":       {newPool().change(100, 10*time.Minute), "small"},
		"a load that grows":            {newPool().repeat(10, 1, 5*time.Minute), "best"},
		"a load that has stopped":      {newPool().repeat(10, 1, 5*time.Minute).change(0, time.Hour), "small"},
		"pods that come one at a time": {oneAtATime, "small"},
		"at most five times the price": {newPool().repeat(30, 10, 2*time.Minute), "best"},
	} {
		sizing, isLarger := c.pool.recent().After(pod).Size(pod, small, []offer.SizedPlan{huge, best}, worth)

		assert.Equal(t, c.want, sizing.Plan.Name, name)
		assert.Equal(t, c.want != "small", isLarger, name)
	}
}

func TestASpareNodeIsForAFastStreamOfPodsThatCannotBeMoved(t *testing.T) {
	jobs := func() *pool { return &pool{now: noon, period: billing.Hour, unmovable: true} }
	for name, c := range map[string]struct {
		pool *pool
		free offer.Size
		want bool
	}{
		"a fast stream":      {pool: jobs().repeat(12, 4, 4*time.Minute), want: true},
		"enough free room":   {pool: jobs().repeat(12, 4, 4*time.Minute), free: pod.Times(5)},
		"a slow stream":      {pool: jobs().repeat(12, 1, 4*time.Minute)},
		"one large batch":    {pool: jobs().change(100, 4*time.Minute).repeat(4, 1, 4*time.Minute)},
		"pods that can move": {pool: newPool().repeat(12, 4, 4*time.Minute)},
	} {
		sizing, isWanted := c.pool.recent().After(pod).SpareNode(c.free, []offer.SizedPlan{small, best}, worth)

		assert.Equal(t, c.want, isWanted, name)
		if isWanted {
			assert.Equal(t, load.Sizing{Plan: best, Expected: best.Allocatable}, sizing, name)
		}
	}
}

func TestAPeakCountsForHalfAPeriodFromItsEnd(t *testing.T) {
	for _, period := range []billing.Period{billing.Hour, billing.Period(2 * time.Minute)} {
		minute := time.Duration(period) / 60
		p := &pool{now: noon, period: period}

		p.change(10, 300*minute).change(-6, 29*minute)
		assert.Equal(t, pod.Times(6), p.recent().BelowPeak)
		p.change(0, 7*minute)
		assert.Zero(t, p.recent().BelowPeak)
		assert.InDelta(t, 5.6, p.recent().QuietPeriods, 1e-9)
	}
}

func TestALoadChangesWhileBatchesKeepArriving(t *testing.T) {
	assert.False(t, newPool().repeat(20, 5, 2*time.Second).change(0, 5*time.Minute).recent().IsChanging(), "that is one batch")
	assert.Zero(t, newPool().repeat(2, 1, 10*time.Minute).recent().Swing())
	assert.Equal(t, pod.Times(6), newPool().repeat(3, 1, 10*time.Minute).recent().Swing())
}

func TestALoadThatVariesByUnderATwentiethIsSteady(t *testing.T) {
	for running, isSteady := range map[int]bool{0: false, 20: false, 21: true} {
		p := newPool().change(running, 2*time.Hour)
		for range 6 {
			p.change(1, time.Minute).change(-1, 9*time.Minute)
		}

		assert.Equal(t, isSteady, p.recent().IsSteady(), "beside %d pods", running)
		assert.Equal(t, !isSteady, p.recent().IsChanging(), "beside %d pods", running)
	}
}

func TestANewLeaderCountsOnlyThePodsAfterTheLastBatch(t *testing.T) {
	history := newPool().change(1, 0).history

	assert.True(t, history.Covers(noon.Add(59*time.Second), billing.Hour))
	assert.False(t, history.Covers(noon.Add(time.Minute), billing.Hour))
	assert.False(t, load.History{}.Covers(noon, billing.Hour))
}

func TestAHistoryIsBoundedInSize(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		p := newPool()
		for range 300 {
			p.change(rapid.IntRange(-3, 3).Draw(t, "pods"), time.Duration(rapid.IntRange(0, 90).Draw(t, "seconds"))*time.Second)
		}

		assert.LessOrEqual(t, len(p.history.Latest), 12)
		assert.LessOrEqual(t, len(p.history.Batches), 61)
		assert.LessOrEqual(t, len(p.history.Ranges), 14)
	})
}
