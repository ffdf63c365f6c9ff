package bubble

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALongComputationIsAStallOnlyAfterTwoMinutes(t *testing.T) {
	var p progress
	for seconds := range 121 {
		assert.Empty(t, p.check(7, time.Duration(seconds)*time.Second))
	}

	assert.Equal(t, "a goroutine computes and never waits", p.check(7, 121*time.Second))
	assert.Empty(t, p.check(8, 122*time.Second))
}
