package fleet_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type environment struct {
	*fleet.Fleet

	cloud  *upcloudtest.Cloud
	client *upcloud.Client
	// member's server has just been created, and is still booting.
	member server.Member
}

func newEnvironment(t *testing.T) *environment {
	t.Helper()
	env := &environment{}
	env.cloud, env.client = testenv.Cloud(t, upcloudtest.Config{Timing: upcloudtest.Timing{
		Boot: 2 * time.Minute, Stop: 20 * time.Second, Attach: 10 * time.Second, FirewallRules: 110 * time.Second,
	}})
	env.Fleet = testenv.Fleet(env.client, &testenv.Meter{})
	env.member = env.add(t, 0)
	return env
}

func inEnvironment(t *testing.T, test func(*testing.T, *environment)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newEnvironment(t)) })
}

func (env *environment) add(t *testing.T, number int) server.Member {
	t.Helper()
	claim := server.Claim{Name: fmt.Sprint("default-", number), UID: fmt.Sprintf("%08d-0000-4000-8000-000000000000", number)}
	spec := testenv.Spec(claim)
	spec.Interfaces.Utility = true
	created, err := env.client.CreateServer(t.Context(), spec)
	require.NoError(t, err)
	return server.Member{Claim: claim, Server: created.ID, RootDisk: created.Disks[0].ID}
}

// terminate calls every five seconds, as core does, until there is an outcome.
func (env *environment) terminate(t *testing.T, m server.Member) (gone bool, err error) {
	t.Helper()
	for range 100 {
		gone, err = env.Terminate(t.Context(), m, server.NotDrained)
		if gone || err != nil && !errors.Is(err, fault.WrongState) {
			break
		}
		time.Sleep(5 * time.Second)
	}
	return gone, err
}

func TestTerminateWaitsForTheBootAndKeepsDataVolumes(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		volume := env.cloud.AddVolume("database", 10)
		require.NoError(t, env.cloud.Attach(volume, string(env.member.Server)))

		gone, err := env.terminate(t, env.member)

		require.NoError(t, err)
		assert.True(t, gone)
		assert.Empty(t, env.cloud.Servers())
		require.Len(t, env.cloud.Storages(), 1)
		assert.Equal(t, volume, env.cloud.Storages()[0].UUID)
		assert.Empty(t, env.cloud.Ledger(upcloudtest.PowerCut))
		assert.Zero(t, env.cloud.Bill().CentsPerHour)

		gone, err = env.Terminate(t.Context(), env.member, server.NotDrained)
		require.NoError(t, err)
		assert.True(t, gone, "core asks again")
	})
}

func TestAnUnrecordedRootDiskIsFoundByItsLabels(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		other := env.add(t, 1)
		env.member.RootDisk = ""

		_, err := env.terminate(t, env.member)

		require.NoError(t, err)
		require.Len(t, env.cloud.Storages(), 1)
		assert.Equal(t, string(other.RootDisk), env.cloud.Storages()[0].UUID)
	})
}

func TestAnAnnotationThatPointsAtADataVolumeDeletesNoVolume(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.member.RootDisk = server.DiskID(env.cloud.AddVolume("database", 10))

		_, err := env.terminate(t, env.member)

		require.ErrorIs(t, err, fleet.ErrNotOurs)
		assert.Empty(t, env.cloud.Ledger(upcloudtest.VolumeDestroyed))
	})
}

func TestTerminateChangesOnlyTheServerOfItsNodeClaim(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		for _, id := range []server.ID{env.add(t, 1).Server, server.ID(env.cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID}))} {
			gone, err := env.terminate(t, server.Member{Claim: env.member.Claim, Server: id})
			require.Error(t, err)
			assert.False(t, gone)
		}
		assert.Empty(t, env.cloud.Calls("stopServer", "deleteServer"))
	})
}

func TestOnlyUpCloudsOwn404MeansGone(t *testing.T) {
	for _, failure := range []upcloudtest.Fault{{Status: 403, Code: "SERVER_FORBIDDEN"}, {Status: 404, Body: "<html>"}, {Status: 401, Code: "AUTHENTICATION_FAILED"}, {Drop: true}} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			env.cloud.Inject(failure)
			gone, err := env.Terminate(t.Context(), env.member, server.NotDrained)
			require.Error(t, err)
			assert.False(t, gone)
			_, err = env.Get(t.Context(), env.member.Server)
			require.NotErrorIs(t, err, fault.NotFound)
		})
	}
}

func TestADiskThatMayNotBeDeletedIsNamedInTheError(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "deleteStorage", Status: 403, Code: "STORAGE_FORBIDDEN", Message: "No."})

		gone, err := env.terminate(t, env.member)

		assert.True(t, gone)
		require.EqualError(t, err, fmt.Sprintf("root disk %s is left behind and still billed: delete disk: No (STORAGE_FORBIDDEN); "+
			"delete it in UpCloud, or let the token's account delete storage", env.member.RootDisk))
		_, again := env.Terminate(t.Context(), env.member, server.NotDrained)
		assert.Equal(t, err, again, "the fleet check may have got the first error, and core's call publishes the event")
	})
}

func TestListReturnsOnlyOurServersAndReadsMissingOnesByID(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.AddServer("other-cluster", map[string]string{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.NetworkID})
		nodeGroup := env.cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID})
		time.Sleep(time.Hour)
		env.cloud.SetListingLag(time.Minute)
		hidden := env.add(t, 1)

		servers, err := env.List(t.Context(), []server.ID{hidden.Server, server.ID(nodeGroup), upcloudtest.NetworkID})

		require.NoError(t, err)
		require.Len(t, servers, 2)
		assert.Equal(t, []server.ID{env.member.Server, hidden.Server}, []server.ID{servers[0].ID, servers[1].ID})

		env.cloud.Inject(upcloudtest.Fault{Operation: "getServer", Status: 403, Code: "SERVER_FORBIDDEN"})
		_, err = env.List(t.Context(), []server.ID{hidden.Server})
		require.ErrorIs(t, err, fault.Denied)
	})
}

func TestRelabelChangesServerAndDiskOnlyWhenTheyDiffer(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		time.Sleep(time.Hour)
		require.NoError(t, env.Relabel(t.Context(), env.member, nil, server.Labels{"old": "1"}))
		for range 2 {
			require.NoError(t, env.Relabel(t.Context(), env.member, []string{"old"}, server.Labels{"team": "b"}))
		}

		assert.Equal(t, server.Labels{"team": "b"}, server.Labels(env.cloud.Servers()[0].Labels).Custom())
		assert.Equal(t, server.Labels{"team": "b"}, server.Labels(env.cloud.Storages()[0].Labels).Custom())
		assert.Len(t, env.cloud.Calls("modifyServer", "modifyStorage"), 4)
		_, err := env.terminate(t, env.member)
		require.NoError(t, err, "the labels that prove ownership are intact")
	})
}

func TestARebootIsSentOnceHoweverOftenItIsAskedFor(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		time.Sleep(time.Hour)
		env.cloud.Inject(upcloudtest.Fault{Operation: "restartServer", AfterEffect: true, Drop: true, Times: 1})

		require.ErrorIs(t, env.Reboot(t.Context(), env.member), fault.Outage)
		require.NoError(t, env.Reboot(t.Context(), env.member))

		time.Sleep(time.Hour)
		assert.Len(t, env.cloud.Calls("restartServer"), 1)
		assert.Equal(t, "started", env.cloud.Servers()[0].State)
	})
}

func TestAServerInErrorIsNotTreatedAsRebooting(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		time.Sleep(time.Hour)
		require.NoError(t, env.cloud.Break(string(env.member.Server), time.Minute))

		require.ErrorIs(t, env.Reboot(t.Context(), env.member), fault.WrongState)
	})
}

func TestANodeClaimRestoredFromABackupRemovesItsServerAndDisk(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.member.Claim.UID = "restored"

		gone, err := env.terminate(t, env.member)

		require.NoError(t, err)
		assert.True(t, gone)
		assert.Zero(t, env.cloud.Bill().CentsPerHour)
	})
}

func TestATeardownThatFindsItsServerGoneKeepsACopyOfTheRootDisk(t *testing.T) {
	cloud, client := testenv.Cloud(t, upcloudtest.Config{})
	claim := server.Claim{Name: "default", UID: "1"}
	made, err := client.CreateServer(t.Context(), testenv.Spec(claim))
	require.NoError(t, err)
	require.NoError(t, client.SetDiskLabels(t.Context(), server.DiskID(cloud.AddVolume("a copy", 30)), testenv.Spec(claim).DiskLabels))
	require.NoError(t, cloud.DeleteServer(string(made.ID)))

	gone, err := testenv.Fleet(client, &testenv.Meter{}).Terminate(t.Context(), server.Member{Claim: claim, Server: made.ID}, server.NotDrained)

	require.NoError(t, err)
	assert.True(t, gone)
	require.Len(t, cloud.Storages(), 1)
	assert.Equal(t, "a copy", cloud.Storages()[0].Title)
}
