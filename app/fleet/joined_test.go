package fleet_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// laggingListing lists the servers as they were at some earlier time.
type laggingListing struct {
	ports.Servers

	listed []server.Server
}

func (l laggingListing) ListServers(context.Context, server.Labels) ([]server.Server, error) {
	return l.listed, nil
}

func TestMarkingAServerAsJoinedKeepsALabelThatListingsDoNotShowYet(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		time.Sleep(5 * time.Minute)
		labels, _ := testenv.Owner().Label(env.member.Claim, nil)
		require.NoError(t, env.client.SetServerLabels(t.Context(), env.member.Server, labels.MarkedJoining()))
		listed, err := env.client.ListServers(t.Context(), testenv.Owner().Fleet())
		require.NoError(t, err)
		require.True(t, listed[0].NeverJoined())
		lagging := laggingListing{Servers: env.client, listed: listed}
		servers := fleet.New(testenv.Owner(), 0, lagging, env.client, testenv.Tracer{}, &testenv.Meter{}, fleet.NewInventory(lagging, testenv.Owner()))
		require.NoError(t, servers.Relabel(t.Context(), env.member, nil, server.Labels{"team": "web"}))

		require.NoError(t, servers.MarkJoined(t.Context(), []server.ID{env.member.Server}))

		current, err := env.client.GetServer(t.Context(), env.member.Server)
		require.NoError(t, err)
		assert.False(t, current.NeverJoined())
		assert.Equal(t, "web", current.Labels["team"])
	})
}
