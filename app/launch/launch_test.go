package launch_test

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

var (
	claim = server.Claim{Name: "default-x7k2p", UID: "3f9a1c2e-0000-4000-8000-000000000000", Pool: "default"}
	plans = []string{"CLOUDNATIVE-2xCPU-4GB", "CLOUDNATIVE-2xCPU-8GB", "CLOUDNATIVE-4xCPU-8GB", "CLOUDNATIVE-2xCPU-16GB", "CLOUDNATIVE-4xCPU-16GB"}
)

type environment struct {
	Servers     ports.Servers
	Attempts    ports.Attempts
	Credentials ports.Credentials
	Unavailable *catalog.UnavailableOfferings
	Ledger      *spending.Ledger
	State       testenv.State
	// Pauses is nil unless a test sets it. Each launch then has its own.
	Pauses *launch.Pauses

	cloud  *upcloudtest.Cloud
	client *upcloud.Client
	tokens *testenv.Tokens
	quota  *catalog.Quota
}

func newEnvironment(t *testing.T) *environment {
	t.Helper()
	env := &environment{tokens: &testenv.Tokens{}}
	env.cloud, env.client = testenv.Cloud(t, upcloudtest.Config{})
	env.Servers = env.client
	env.Attempts = &testenv.Attempts{}
	env.Credentials = env.tokens
	env.Unavailable = &catalog.UnavailableOfferings{}
	env.Ledger = spending.NewLedger(0, spend.Limit{})
	env.quota = catalog.NewQuota(env.client, nil)
	return env
}

func inEnvironment(t *testing.T, test func(*testing.T, *environment)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newEnvironment(t)) })
}

func request() launch.Request {
	r := launch.Request{
		Claim: claim, NodeLabels: func(plan.Plan) map[string]string { return nil },
		Target: drift.Target{
			Cluster: cluster.Cluster{Zone: "fi-hel2", NetworkID: upcloudtest.NetworkID}, Template: cluster.Template{ID: upcloudtest.TemplateID},
			ClusterDNS: netip.MustParseAddr("10.128.0.10"),
		},
	}
	for _, name := range plans {
		o := offer.Offer{Plan: plan.Plan{Name: name}, Disk: plan.Disk{SizeGB: 30, Tier: plan.Standard}}
		r.Offers = append(r.Offers, o)
	}
	return r
}

// launch uses a new Launcher each time, as a restarted controller would.
func (env *environment) launch(t *testing.T) (launch.Result, error) {
	t.Helper()
	return env.launchWith(t, request())
}

func (env *environment) assertNothingRemains(t *testing.T) {
	t.Helper()
	attempt, err := env.Attempts.Last(t.Context(), claim)
	require.NoError(t, err)
	assert.Zero(t, attempt)
	assert.Empty(t, env.tokens.Live())
	assert.Empty(t, env.cloud.Servers())
}

func TestALaunchTakesTwoCallsAndARepeatFindsItsServer(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		first, err := env.launch(t)
		require.NoError(t, err)
		assert.Len(t, env.cloud.Calls(), 2)
		assert.Equal(t, env.cloud.Servers()[0].RootDisk.UUID, string(first.RootDisk.ID))

		again, err := env.launch(t)

		require.NoError(t, err)
		assert.True(t, again.Found)
		assert.Equal(t, []any{first.Server.ID, first.RootDisk, first.Attempt}, []any{again.Server.ID, again.RootDisk, again.Attempt})
		assert.Equal(t, []string{first.Attempt.TokenID}, env.tokens.Live())
	})
}

func TestANodeClassThatIsNotReadyOrPausedStopsALaunchButLosesNoServer(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		notReady := request()
		notReady.NotReady = assert.AnError
		_, err := env.launchWith(t, notReady)
		require.ErrorIs(t, err, assert.AnError)
		_, err = env.launch(t)
		require.NoError(t, err)

		env.Pauses = launch.NewPauses()
		env.Pauses.Begin(notReady.Class, backoff.Of(fault.OutOfCredit), "no credit")
		found, err := env.launchWith(t, notReady)
		require.NoError(t, err)
		assert.True(t, found.Found)

		other := request()
		other.Claim.UID = "another"
		env.Attempts = &testenv.Attempts{}
		_, err = env.launchWith(t, other)
		require.ErrorIs(t, err, launch.ErrPaused)
		assert.Len(t, env.cloud.Servers(), 1)
	})
}

func TestAfterALostReplyNoSecondServerIsCreatedWhileTheListingLags(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.SetListingLag(server.MaxListingDelay - time.Second)
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Drop: true, AfterEffect: true, Times: 1})
		_, err := env.launch(t)
		require.ErrorIs(t, err, fault.Outage)

		for range 88 {
			time.Sleep(time.Second)
			_, err = env.launch(t)
			require.ErrorIs(t, err, launch.ErrAwaitingServer)
		}
		time.Sleep(time.Second)
		result, err := env.launch(t)

		require.NoError(t, err)
		assert.True(t, result.Found)
		assert.Len(t, env.cloud.Servers(), 1)
	})
}

func TestALostCreateRequestIsSentAgainAfterTheSettlingTime(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 500, Code: "GENERAL_FAILURE", Times: 1})
		_, err := env.launch(t)
		require.Error(t, err)
		time.Sleep(server.MaxListingDelay)

		result, err := env.launch(t)

		require.NoError(t, err)
		assert.Len(t, env.cloud.Servers(), 1)
		assert.Equal(t, []string{result.Attempt.TokenID}, env.tokens.Live(), "the first request's token is revoked")
	})
}

func TestASoldOutPlanIsSkippedAndUnavailableForAWhile(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.SetSoldOut(plans[0], true)

		result, err := env.launch(t)

		require.NoError(t, err)
		assert.Equal(t, plans[1], result.Server.Plan)
		assert.Equal(t, plans[:1], slices.Sorted(maps.Keys(env.Unavailable.BackOffs(nodeclass.Version{}))))
		time.Sleep(3 * time.Minute)
		assert.Empty(t, slices.Sorted(maps.Keys(env.Unavailable.BackOffs(nodeclass.Version{}))))
	})
}

func TestOneCallTriesFourPlansAndTheNextCallContinues(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		for _, name := range plans[:4] {
			env.cloud.SetSoldOut(name, true)
		}
		_, err := env.launch(t)
		require.ErrorIs(t, err, launch.ErrNoPlan)
		env.assertNothingRemains(t)

		result, err := env.launch(t)
		require.NoError(t, err)
		assert.Equal(t, plans[4], result.Server.Plan)
		assert.Len(t, env.cloud.Calls("createServer"), 5)
	})
}

func TestInvalidRequestsMakeAPlanUnavailableOnlyIfAnotherPlanWorks(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 409, Code: "ZONE_MISMATCH", Times: 5})
		_, err := env.launch(t)
		require.ErrorIs(t, err, launch.ErrBlocked)
		env.assertNothingRemains(t)
		assert.Empty(t, slices.Sorted(maps.Keys(env.Unavailable.BackOffs(nodeclass.Version{}))))

		_, err = env.launch(t)
		require.NoError(t, err)
		assert.Equal(t, plans[:1], slices.Sorted(maps.Keys(env.Unavailable.BackOffs(nodeclass.Version{}))))
	})
}

func TestOneInvalidRequestDoesNotBlockTheNodeClass(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 400, Code: "PLAN_INVALID", Times: 1})
		for _, name := range plans[1:] {
			env.cloud.SetSoldOut(name, true)
		}
		_, err := env.launch(t)
		require.ErrorIs(t, err, launch.ErrNoPlan)
		assert.Contains(t, slices.Sorted(maps.Keys(env.Unavailable.BackOffs(nodeclass.Version{}))), plans[0])
	})
}

func TestACredentialThatCannotBeIssuedKeepsNoNodeClaimWaiting(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		credentials := mocks.NewCredentials(t)
		credentials.EXPECT().Revoke(mock.Anything, "").Return(nil)
		credentials.EXPECT().Issue(mock.Anything, claim).Return(join.Credential{}, errors.New("secrets is forbidden"))
		env.Credentials = credentials

		_, err := env.launch(t)

		require.ErrorIs(t, err, launch.ErrBlocked)
		require.ErrorIs(t, err, fault.NoCredential)
	})
}

func TestARejectionNeedsNoSettlingTime(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 409, Code: "SERVER_CREATING_LIMIT_REACHED", Times: 6})
		_, err := env.launch(t)
		require.ErrorIs(t, err, fault.Busy)
		require.NotErrorIs(t, err, launch.ErrBlocked)
		env.assertNothingRemains(t)

		_, err = env.launch(t)
		require.NoError(t, err)
	})
}

func TestNoServerIsCreatedUnlessTheAttemptIsRecorded(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		attempts := mocks.NewAttempts(t)
		refused := errors.New("etcd is down")
		attempts.EXPECT().Last(mock.Anything, claim).Return(server.Attempt{}, nil)
		attempts.EXPECT().Replace(mock.Anything, claim, server.Attempt{}, mock.Anything).Return(refused)
		env.Attempts = attempts

		_, err := env.launch(t)

		require.ErrorIs(t, err, refused)
		assert.Empty(t, env.cloud.Calls("createServer"))
		assert.Empty(t, env.tokens.Live())
	})
}

func TestNoServerIsCreatedUnlessTheLookupSucceeds(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		servers := mocks.NewServers(t)
		servers.EXPECT().ListServers(mock.Anything, testenv.Owner().Fleet()).Return(nil, fault.Outage)
		env.Servers = servers

		_, err := env.launch(t)

		require.ErrorIs(t, err, fault.Outage)
		env.assertNothingRemains(t)
	})
}

func TestPausesGrowAndEndWithAnEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauses := launch.NewPauses()
		class := nodeclass.Version{UID: "a", Generation: 1}
		var lengths []time.Duration
		for range 7 {
			pauses.Begin(class, "Reason", "message")
			pauses.Begin(class, "Reason", "a second failure of the same batch")
			pause, active := pauses.Active(class)
			require.True(t, active)
			_, afterEdit := pauses.Active(nodeclass.Version{UID: "a", Generation: 2})
			assert.False(t, afterEdit)
			lengths = append(lengths, time.Until(pause.Until)/time.Minute)
			time.Sleep(time.Until(pause.Until))
		}
		assert.Equal(t, []time.Duration{1, 2, 4, 8, 16, 30, 30}, lengths)
	})
}
