package launch_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func (env *environment) launchWith(t *testing.T, r launch.Request) (launch.Result, error) {
	t.Helper()
	persister := state.NewPersister(&env.State)
	persister.Add(state.LedgerKey, env.Ledger)
	return launch.New(
		testenv.Owner(), env.Servers, fleet.NewInventory(env.Servers, testenv.Owner()), env.Attempts, env.Credentials, cloudinit.Renderer{},
		env.Unavailable, env.quota, cmp.Or(env.Pauses, launch.NewPauses()), env.Ledger, persister, testenv.Tracer{},
	).Launch(t.Context(), r)
}

func TestALaunchTakesAPlanWithinTheSpendLimitOrNone(t *testing.T) {
	for limit, bought := range map[pricing.Rate][]string{1: nil, 2: plans[1:2]} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			env.Ledger = spending.NewLedger(0, spend.Limit{})
			r := request()
			r.SpendLimits.Cluster = spend.LimitOf(limit)
			for i := range r.Offers {
				r.Offers[i].Quote.Plan = 3
			}
			r.Offers[1].Quote.Plan = 2

			result, err := env.launchWith(t, r)

			if bought == nil {
				require.ErrorIs(t, err, launch.ErrNoPlan)
				require.ErrorContains(t, err, "the cluster's spend limit")
				env.assertNothingRemains(t)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, bought[0], result.Server.Plan)
			assert.True(t, result.Server.NeverJoined())
			assert.Equal(t, limit, env.Ledger.Levels(r.SpendLimits)[0].Used)
		})
	}
}

func TestAPlanThatKeepsFailingIsBackedOffForItsNodeClassOnly(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 500, Code: "GENERAL_FAILURE", Times: 2})
		r := request()
		r.Class = nodeclass.Version{UID: "mine"}
		for range 2 {
			_, err := env.launchWith(t, r)
			require.ErrorIs(t, err, fault.Outage)
			time.Sleep(server.MaxListingDelay)
		}

		result, err := env.launchWith(t, r)

		require.NoError(t, err)
		assert.Equal(t, plans[1], result.Server.Plan)
		assert.Contains(t, env.Unavailable.BackOffs(nodeclass.Version{UID: "mine"}), plans[0])
		assert.Empty(t, env.Unavailable.BackOffs(nodeclass.Version{UID: "other"}))
	})
}

func TestOnlyARejectionThatPointsToThePlanCountsForEveryNodeClass(t *testing.T) {
	for rejection, isShared := range map[upcloudtest.Fault]bool{
		{Status: 409, Code: "STORAGE_TIER_ILLEGAL"}:         false,
		{Status: 409, Code: "SERVER_RESOURCES_UNAVAILABLE"}: true,
	} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			rejection.Operation = "createServer"
			rejection.Times = 1
			env.cloud.Inject(rejection)
			r := request()
			r.Class = nodeclass.Version{UID: "mine"}

			_, err := env.launchWith(t, r)

			require.NoError(t, err)
			assert.Contains(t, env.Unavailable.BackOffs(nodeclass.Version{UID: "mine"}), plans[0])
			assert.Equal(t, isShared, len(env.Unavailable.BackOffs(nodeclass.Version{UID: "other"})) > 0, rejection.Code)
		})
	}
}

func TestUnderALimitAPurchaseIsStoredFirstOrNotMade(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		limited := request()
		limited.SpendLimits.Cluster = spend.LimitOf(5)
		limited.Offers[0].Quote.Plan = 2
		env.State.Fail(fault.Denied)

		_, err := env.launchWith(t, limited)

		require.ErrorContains(t, err, "cannot be recorded")
		assert.Zero(t, env.Ledger.Levels(limited.SpendLimits)[0].Used)
		env.assertNothingRemains(t)
		_, err = env.launch(t)
		require.NoError(t, err, "with no limit, nothing depends on the store")
	})
}
