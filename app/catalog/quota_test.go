package catalog_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

// accountWith answers after the delay, with this many cores allowed.
func accountWith(accounts *mocks.Accounts, cores int, delay time.Duration) *mocks.Accounts_GetAccount_Call {
	return accounts.EXPECT().GetAccount(mock.Anything).RunAndReturn(func(context.Context) (quota.Account, error) {
		time.Sleep(delay)
		return quota.Account{Limits: quota.Amounts{quota.Cores: cores}}, nil
	})
}

func TestRecheckReturnsWithTheNewLimitWhenUpCloudAnswersInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := mocks.NewAccounts(t)
		accountWith(accounts, 8, 100*time.Millisecond).Once()
		q := catalog.NewQuota(accounts, nil)

		q.Recheck(t.Context())
		q.Recheck(t.Context())

		assert.Equal(t, 8, q.Levels()[0].Allowed)
	})
}

func TestAHangingAPIDelaysManyRechecksByOneSecondInTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := mocks.NewAccounts(t)
		accountWith(accounts, 8, 45*time.Second)
		q := catalog.NewQuota(accounts, nil)
		began := time.Now()

		for range 10 {
			q.Recheck(t.Context())
		}
		require.Equal(t, time.Second, time.Since(began))

		time.Sleep(45 * time.Second)
		q.Recheck(t.Context())
		assert.Equal(t, 8, q.Levels()[0].Allowed)
		accounts.AssertNumberOfCalls(t, "GetAccount", 1)
	})
}

func TestQuotaThatIsFreedDuringAReadIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := mocks.NewAccounts(t)
		accountWith(accounts, 8, 2*time.Second).Once()
		accountWith(accounts, 9, 0).Once()
		q := catalog.NewQuota(accounts, nil)
		q.Recheck(t.Context())
		q.Freed()
		time.Sleep(2 * time.Second)

		q.Recheck(t.Context())

		assert.Equal(t, 9, q.Levels()[0].Allowed)
	})
}
