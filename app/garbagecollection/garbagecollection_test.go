package garbagecollection_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/garbagecollection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

// The tests of the controller fleet.check cover whole collections. These cover a failing port.

type environment struct {
	*garbagecollection.Collector

	cloud   *upcloudtest.Cloud
	claims  *mocks.Claims
	nodes   *mocks.Nodes
	events  testenv.Events
	orphans []server.Server
}

// newEnvironment has one running orphan, and no grace period.
func newEnvironment(t *testing.T) *environment {
	t.Helper()
	cloud, api := testenv.Cloud(t, upcloudtest.Config{})
	orphan, err := api.CreateServer(t.Context(), testenv.Spec(server.Claim{Name: "gone", UID: "gone"}))
	require.NoError(t, err)
	synctest.Wait()
	env := &environment{cloud: cloud, claims: mocks.NewClaims(t), nodes: mocks.NewNodes(t), orphans: []server.Server{orphan}}
	env.nodes.EXPECT().IsCluster(mock.Anything).Return(true)
	env.Collector = garbagecollection.NewCollector(
		testenv.Owner(), 0, testenv.Fleet(api, &testenv.Meter{}), testenv.Catalog(t, api), api, api, env.claims, env.nodes,
		&testenv.Meter{}, &env.events, &garbagecollection.Timers{},
	)
	return env
}

func TestAnOrphanIsStoppedOnlyIfEveryReadSucceeds(t *testing.T) {
	for _, failing := range []string{"", "Nodes", "NodeClaims", "pods"} {
		synctest.Test(t, func(t *testing.T) {
			env := newEnvironment(t)
			failures := map[string]error{failing: io.ErrUnexpectedEOF}
			env.nodes.EXPECT().List(mock.Anything).Return([]server.Node{{Name: "n", Server: env.orphans[0].ID, Ready: true}}, failures["Nodes"])
			env.claims.EXPECT().ListLive(mock.Anything).Return(nil, failures["NodeClaims"]).Maybe()
			env.nodes.EXPECT().RunsPods(mock.Anything, "n").Return(false, failures["pods"]).Maybe()

			finished, err := env.Collect(t.Context(), env.orphans)

			assert.False(t, finished)
			assert.Equal(t, failing != "", err != nil, failing)
			assert.Equal(t, failing == "", len(env.cloud.Calls("stopServer")) == 1, failing)
		})
	}
}

func TestANodeThatCannotBeDeletedIsNotReportedAsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t)
		env.nodes.EXPECT().List(mock.Anything).Return([]server.Node{{Name: "n", Server: "00000000-0000-4000-8000-000000000099", Created: time.Now()}}, nil)
		env.claims.EXPECT().ListLive(mock.Anything).Return(nil, nil)
		env.nodes.EXPECT().Delete(mock.Anything, "n").Return(io.ErrUnexpectedEOF)

		_, err := env.Collect(t.Context(), nil)

		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Empty(t, env.events)
	})
}
