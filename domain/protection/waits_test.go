package protection_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

func TestAStartedServersNodeIsBackOnceItIsReadyOrAfterTenMinutes(t *testing.T) {
	assert.True(t, protection.HasRejoined(true, now, now))
	assert.False(t, protection.HasRejoined(false, now.Add(-9*time.Minute), now))
	assert.True(t, protection.HasRejoined(false, now.Add(-10*time.Minute), now))
}

func TestTheDrainOfAnExpiredNodeUsesABudgetForAnHour(t *testing.T) {
	assert.True(t, protection.ExpiryUsesBudget(now.Add(-59*time.Minute), now))
	assert.False(t, protection.ExpiryUsesBudget(now.Add(-time.Hour), now))
}
