package rebalance_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

func cores(count int64) offer.Size {
	return offer.Size{MilliCPU: count * 1000, MemoryBytes: count << 31, Pods: 110}
}

func TestThePaybackTimeFitsThePodsAge(t *testing.T) {
	for given, want := range map[[2]float64]float64{{0, 0}: 1, {12, 0}: 3, {100, 0}: 8, {1, 5}: 5, {0, 100}: 8} {
		assert.InDelta(t, want, rebalance.Payback(given[0], given[1]), 1e-9, "age and quiet time: %v", given)
	}
}

func TestWhyAMoveIsRefused(t *testing.T) {
	type move = rebalance.Move
	worth := offer.NewWorth([]offer.SizedPlan{{Allocatable: cores(4), Price: 4 * cent}, {Allocatable: cores(1), Price: 2 * cent}})
	belowPeak := func(m *move) { m.Pool.Load.BelowPeak = cores(3) }
	expensive := func(m *move) { m.Nodes[0].IsExpensive = true }
	mayStrand := func(m *move) { m.MayStrandPods = true }
	inSteps := func(m *move) { m.Pool.HasLaterSteps = true }
	shrinks := func(m *move) {
		m.NewPrice = 2 * cent
		m.NewRoom = cores(1)
	}
	swings := func(by int64) func(*move) {
		return func(m *move) { m.Pool.Load = load.Recent{Batches: 5, AboveLow: cores(by)} }
	}
	emptyNodeOf := func(size int64) func(*move) {
		return func(m *move) {
			m.Pool.Empty = []offer.SizedPlan{{Allocatable: cores(size), Price: pricing.Rate(size) * cent}}
		}
	}
	for name, c := range map[string]struct {
		edits []func(*move)
		want  rebalance.Refusal
	}{
		"a plain removal":                   {nil, ""},
		"the peak needs the room":           {[]func(*move){belowPeak}, rebalance.NeededForPeak},
		"the peak needs only its memory":    {[]func(*move){func(m *move) { m.Pool.Load.BelowPeak.MemoryBytes = cores(3).MemoryBytes }}, rebalance.NeededForPeak},
		"the new node keeps enough":         {[]func(*move){belowPeak, shrinks}, ""},
		"an expensive node is not kept":     {[]func(*move){belowPeak, expensive}, ""},
		"an empty node like it will go":     {[]func(*move){belowPeak, emptyNodeOf(16)}, rebalance.NeededForPeak},
		"a much larger one takes the peak":  {[]func(*move){belowPeak, emptyNodeOf(17)}, ""},
		"a smaller plan while loads swing":  {[]func(*move){shrinks, swings(2)}, rebalance.WorseRoom},
		"the swing is too small to matter":  {[]func(*move){shrinks, swings(1)}, ""},
		"in place of an expensive node":     {[]func(*move){shrinks, swings(2), expensive}, ""},
		"a pod may find no room":            {[]func(*move){mayStrand}, rebalance.RoomIsTooTight},
		"the same, while the load changes":  {[]func(*move){mayStrand, swings(1)}, ""},
		"another move is in steps":          {[]func(*move){inSteps}, rebalance.AwaitsSteps},
		"it is one of those steps":          {[]func(*move){inSteps, func(m *move) { m.Nodes[0].IsLaterStep = true }}, ""},
		"many evictions":                    {[]func(*move){func(m *move) { m.Nodes[0].Pods = 80 }}, rebalance.DoesNotRepay},
		"the pods would keep an empty node": {[]func(*move){func(m *move) { m.KeptPrice = 4 * cent }}, rebalance.SavesTooLittle},
	} {
		m := move{Pool: rebalance.Pool{Spare: cores(6), Worth: worth}, Nodes: []rebalance.Node{{Price: 4 * cent, Room: cores(4), Pods: 2, Payback: 1}}}
		for _, edit := range c.edits {
			edit(&m)
		}

		assert.Equal(t, c.want, m.Refusal(), name)
		assert.Equal(t, c.want, rebalance.RefusalOfAll([]move{m}), name)
	}
}

func TestAMoveInSeveralNodePoolsRepaysAsAWhole(t *testing.T) {
	part := rebalance.Move{Nodes: []rebalance.Node{{Price: 4 * cent, Room: cores(4)}}, NewPrice: 6 * cent}
	atItsPeak := part
	atItsPeak.Pool.Load.BelowPeak = cores(1)

	assert.Equal(t, rebalance.SavesTooLittle, rebalance.RefusalOfAll([]rebalance.Move{part}))
	assert.Empty(t, rebalance.RefusalOfAll([]rebalance.Move{part, part}))
	assert.Equal(t, rebalance.NeededForPeak, rebalance.RefusalOfAll([]rebalance.Move{part, atItsPeak}))
}

func TestOnlyRoomThatAPodGetsInAnyOrderCounts(t *testing.T) {
	pod := func(shape string, count int64, allowed ...bool) rebalance.Evicted {
		return rebalance.Evicted{Shape: shape, Requests: offer.Size{MilliCPU: count * 1000, Pods: 1}, Allowed: allowed}
	}
	pods := []rebalance.Evicted{pod("large", 3, true, true), pod("small", 1, true, true)}

	assert.Equal(t, map[string]int{"large": 1}, rebalance.MayFindNoRoom(pods, []offer.Size{cores(3), cores(1)}))
	assert.Empty(t, rebalance.MayFindNoRoom(pods, []offer.Size{cores(4), cores(1)}))
	pods[1].Allowed[0] = false
	assert.Empty(t, rebalance.MayFindNoRoom(pods, []offer.Size{cores(3), cores(1)}))
}

func TestAMoveInStepsNeedsASteadyLoadAndIsTriedOnceADay(t *testing.T) {
	assert.True(t, rebalance.AllowsSteps(load.Recent{QuietPeriods: 1}, 24))
	assert.False(t, rebalance.AllowsSteps(load.Recent{QuietPeriods: 0.9}, 24))
	assert.False(t, rebalance.AllowsSteps(load.Recent{QuietPeriods: 1}, 23))
}
