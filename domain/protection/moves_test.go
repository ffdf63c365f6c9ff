package protection_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

func TestOnlyAPodThatReplacesAMovedOneStaysForAPeriod(t *testing.T) {
	web := deployment(3)
	moves := protection.Moves{}.With(protection.NewMove(web, time.Minute, time.Hour, now))
	for _, after := range []time.Duration{-time.Minute, 80 * time.Second, 2 * time.Minute} {
		addPod(&protection.Node{}, web).Created = now.Add(after)
	}

	moves.Keep(map[string]*protection.Workload{web.ID: web})

	assert.Zero(t, web.Pods[0].StaysUntil)
	assert.Equal(t, now.Add(time.Hour+80*time.Second), web.Pods[1].StaysUntil)
	assert.Zero(t, web.Pods[2].StaysUntil)
}

func TestMovesAreMergedForgottenAndBounded(t *testing.T) {
	move := func(id string, after time.Duration) protection.Move {
		return protection.NewMove(&protection.Workload{ID: id}, 0, time.Hour, now.Add(after))
	}

	merged := protection.Moves{}.With(move("a", 0)).With(move("a", 20*time.Second))
	require.Len(t, merged, 1)
	assert.Equal(t, 55*time.Second, merged[0].Until.Sub(merged[0].From))
	assert.Len(t, merged.With(move("b", time.Hour)), 2)
	assert.Len(t, merged.With(move("b", 61*time.Minute)), 1)
	for i := range 1100 {
		merged = merged.With(move(fmt.Sprint(i), 0))
	}
	assert.Len(t, merged, 1000)
}

func TestWhichNewPodsANodeTakesBeforeItLeaves(t *testing.T) {
	dayAgo := now.Add(-24 * time.Hour)
	for removal, want := range map[protection.RemovalState]protection.Admission{
		{}:                          protection.AnyPod,
		{IsEmptyAndNearlyDue: true}: protection.LastResort,
		{IsDrifted: true}:           protection.LastResort,
		{IsDrifted: true, FirstCordoned: dayAgo.Add(time.Second), AwaitsPods: true}: protection.NoPod,
		{IsDrifted: true, FirstCordoned: dayAgo, AwaitsPods: true}:                  protection.LastResort,
		{IsDrifted: true, AwaitsPods: true, IsNeeded: true}:                         protection.LastResort,
	} {
		assert.Equal(t, want, removal.Admission(now), removal)
	}
}
