package check_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func TestOnlyOrphansAreDeletedAndOnlyAfterTheGracePeriod(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.cloud.AddServer("other-cluster", map[string]string{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.NetworkID})
		env.cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID})
		env.launch(cpuPlan, 1)
		orphan := env.orphan(cpuPlan)
		env.nodes = []server.Node{{Name: orphan.NodeName, Server: orphan.Server, Created: time.Now()}}
		require.NoError(t, env.cloud.Attach(env.cloud.AddVolume("database", 10), string(orphan.Server)))
		_, rootDiskLabels := testenv.Owner().Label(orphan.Claim, nil)
		require.NoError(t, env.client.SetDiskLabels(t.Context(), server.DiskID(env.cloud.AddVolume("a copy of a root disk", 30)), rootDiskLabels))
		require.NoError(t, env.client.SetDiskLabels(t.Context(), server.DiskID(env.cloud.AddVolume("of-no-claim-root", 30)), testenv.Owner().RootDisks()))

		env.run(grace)
		require.Empty(t, env.touched())
		env.run(2 * time.Minute)

		assert.ElementsMatch(t, []string{"server", "disk", "node"}, env.meter.Counted(ports.OrphansDeleted, "resource"))
		assert.Len(t, env.cloud.Servers(), 3)
		assert.Len(t, env.cloud.Storages(), 4)
		assert.Empty(t, env.cloud.Ledger(upcloudtest.VolumeDestroyed))
		assert.Empty(t, env.nodes)
	})
}

func TestAnotherProvidersOrphanIsDeletedWithItsUnlabelledRootDisk(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		spec := testenv.Spec(server.Claim{Name: "old", UID: "1"})
		spec.Labels = testenv.Owner().Fleet()
		spec.DiskLabels = nil
		_, err := env.client.CreateServer(t.Context(), spec)
		require.NoError(t, err)

		env.run(2 * grace)

		assert.Empty(t, env.cloud.Servers())
		assert.Empty(t, env.cloud.Storages())
	})
}

func TestAnOrphanThatCannotBeStoppedIsReportedUntilItIsDeleted(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		require.NoError(t, env.cloud.Break(string(env.orphan(cpuPlan).Server), 5*grace))

		assert.Empty(t, env.run(2*grace))
		assert.Contains(t, env.run(3*grace), "OrphanStuck")
		assert.Contains(t, env.run(3*grace), "OrphanRemoved")
		assert.Zero(t, env.cloud.Bill().CentsPerHour)
	})
}

func TestAnOldServerWhoseNodeClaimIsDeletedGetsTheFullGracePeriod(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.launch(cpuPlan, 1)
		env.run(3 * grace)

		env.claims = nil
		env.run(grace)
		require.Empty(t, env.touched())
		env.run(2 * grace)
		assert.Empty(t, env.cloud.Servers())
	})
}

func TestAnUnusedDuplicateServerIsDeleted(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		env.orphan(cpuPlan)
		env.made--
		used := env.launch(cpuPlan, 1)[0]

		assert.Contains(t, env.run(2*grace), "OrphanRemoved")

		require.Len(t, env.cloud.Servers(), 1)
		assert.Equal(t, used, env.cloud.Servers()[0].UUID)
		assert.Len(t, env.cloud.Storages(), 1)
	})
}

func TestGarbageCollectionKeepsWhatMayStillBeInUse(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*environment, ports.LaunchedClaim)
		notice  string
	}{
		"an empty cache": {arrange: func(env *environment, c ports.LaunchedClaim) {
			env.claims = append(env.claims, c)
			env.emptyCache = true
		}},
		"NodeClaims that cannot be read": {arrange: func(env *environment, _ ports.LaunchedClaim) { env.listErr = errors.New("etcd is down") }},
		"a NodeClaim that is still launching": {arrange: func(env *environment, c ports.LaunchedClaim) {
			env.claims = append(env.claims, ports.LaunchedClaim{Member: server.Member{Claim: c.Claim}})
		}},
		"half a listing": {arrange: func(env *environment, _ ports.LaunchedClaim) {
			env.cloud.Inject(upcloudtest.Fault{Operation: "listStorages", Truncate: true})
		}},
		"a restored cluster": {notice: "OrphanSpared", arrange: func(env *environment, c ports.LaunchedClaim) {
			env.nodes = []server.Node{{Name: c.NodeName, Server: c.Server, Created: time.Now(), Ready: true}}
			env.busy = true
		}},
		"another cluster's ID": {notice: "SweepHalted", arrange: func(env *environment, _ ports.LaunchedClaim) { env.otherCluster = true }},
		"much of the fleet": {notice: "SweepHalted", arrange: func(env *environment, _ ports.LaunchedClaim) {
			env.orphan(cpuPlan)
			env.orphan(cpuPlan)
			env.launch(cpuPlan, 5)
		}},
	} {
		inEnvironment(t, func(t *testing.T, env *environment) {
			c.arrange(env, env.orphan(cpuPlan))

			notices := env.run(3 * grace)

			assert.Empty(t, env.touched(), name)
			if c.notice != "" {
				assert.Contains(t, notices, c.notice, name)
			}
		})
	}
}

func TestADiskThatMayNotBeDeletedIsReportedUntilItIsDeleted(t *testing.T) {
	inEnvironment(t, func(t *testing.T, env *environment) {
		orphan := env.orphan(cpuPlan)
		require.NoError(t, env.cloud.DeleteServer(string(orphan.Server)))
		env.cloud.Inject(upcloudtest.Fault{Operation: "deleteStorage", Status: 403, Code: "STORAGE_FORBIDDEN"})

		assert.Contains(t, env.run(2*grace), "DiskLeftBehind")
		assert.Contains(t, env.meter.Counted(ports.DisksLeftBehind, "disk"), string(orphan.RootDisk))

		env.cloud.ClearFaults()
		env.run(grace)
		assert.Empty(t, env.cloud.Storages())
	})
}
