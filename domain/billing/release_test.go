package billing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

func TestTheFewestAndCheapestHeldNodesAreReleased(t *testing.T) {
	// Each node is given as its cores, and one pod waits for some.
	for needed, want := range map[int][]int{0: nil, 1: {1}, 2: {2}, 3: {1, 2}, 5: {1, 4}, 7: {1, 2, 4}, 8: nil} {
		released, err := billing.FewestToRelease([]int{1, 2, 4}, func(gone []int) (int, error) {
			freed := 0
			for _, cores := range gone {
				freed += cores
			}
			return min(1, max(0, needed-freed)), nil
		})

		require.NoError(t, err)
		assert.Equal(t, want, released, needed)
	}
}

func TestTheLengthOfADrain(t *testing.T) {
	pods := billing.Drain{Others: time.Minute, Daemons: 30 * time.Second}
	limited := pods
	limited.Limit = new(time.Minute)
	withShutdown := limited
	withShutdown.NeedsShutdown = true

	assert.Equal(t, 90*time.Second, pods.Length())
	assert.Equal(t, time.Minute, limited.Length())
	assert.Greater(t, withShutdown.Length(), time.Minute, "the limit does not cover the shutdown")
}
