package launchpolicy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

func TestALaunchStallsAfterTwentySecondsOrAFailure(t *testing.T) {
	began := time.Unix(1000, 0)

	assert.Equal(t, 15*time.Second, launchpolicy.UntilStalled(began, false, began.Add(5*time.Second)))
	assert.Zero(t, launchpolicy.UntilStalled(began, true, began))
	assert.Zero(t, launchpolicy.UntilStalled(began, false, began.Add(time.Minute)))
}

func TestOnlyARequestThatWasSentCanBeUnanswered(t *testing.T) {
	now := time.Unix(1000, 0)
	for began, want := range map[time.Time]bool{{}: false, now.Add(-19 * time.Second): false, now.Add(-20 * time.Second): true} {
		assert.Equal(t, want, launchpolicy.IsUnanswered(server.Attempt{Began: began}, now), began)
	}
}
