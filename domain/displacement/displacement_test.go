package displacement_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
)

var now = time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)

func lost(ids ...string) (all displacement.Losses) {
	for _, id := range ids {
		all = all.With(displacement.Loss{ID: id, Workload: "web", Node: "a", Pods: 1, Until: displacement.RecreatedBy(0, false, now)}, now)
	}
	return all
}

func TestOnlyAsManyPodsAsWereLostAreDisplaced(t *testing.T) {
	pending := []displacement.Pod{
		{Workload: "web", Created: now.Add(-time.Hour)},
		{Workload: "web", Created: now},
		{Workload: "other", Created: now},
		{Workload: "web", Created: now.Add(time.Second)},
		{Workload: "web", Created: now.Add(2 * time.Minute)},
	}
	losses := lost("a", "b", "a")

	assert.Equal(t, []int{3, 1}, losses.Displaced(pending, now))
	assert.Equal(t, []int{3, 1}, losses.AfterBinding("other", now).Displaced(pending, now))
	assert.Equal(t, []int{3}, losses.AfterBinding("web", now).Displaced(pending, now))
	assert.Empty(t, losses.Displaced(pending, now.Add(3*time.Hour)))
}

func TestALossIsRecentUntilItsPodsAreCreatedAgain(t *testing.T) {
	assert.Len(t, lost("x").Recent(now), 1)
	assert.Empty(t, lost("x").Recent(now.Add(time.Minute)))
	assert.Equal(t, now.Add(11*time.Minute), displacement.RecreatedBy(time.Minute, true, now))
}

func TestTheLossesAreBounded(t *testing.T) {
	var ids []string
	for i := range 600 {
		ids = append(ids, fmt.Sprint(i))
	}

	assert.Len(t, lost(ids...), 500)
}

func TestTheStoredFormOfALossNeverChanges(t *testing.T) {
	stored, err := json.Marshal(lost("x"))

	require.NoError(t, err)
	assert.JSONEq(t, `[{"id":"x","workload":"web","node":"a","pods":1,"until":"2026-12-01T09:01:00Z"}]`, string(stored))
}
