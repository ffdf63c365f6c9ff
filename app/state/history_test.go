package state_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

func TestTheStoredFormatNeverChanges(t *testing.T) {
	const stored = `{"since":"2027-01-01T00:00:00Z","moves":[{"workload":"uid","from":"2027-01-02T11:59:55Z","until":"2027-01-02T12:01:00Z","staySeconds":3600}]}`
	first := state.NewHistory(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	first.Add(protection.NewMove(&protection.Workload{ID: "uid"}, 30*time.Second, time.Hour, time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)))

	text, err := json.Marshal(first)
	require.NoError(t, err)
	restored := state.NewHistory(time.Now())
	require.NoError(t, json.Unmarshal([]byte(stored), restored))

	assert.JSONEq(t, stored, string(text))
	assert.Equal(t, first.Since(), restored.Since())
	assert.Equal(t, first.Moves(), restored.Moves())
}
