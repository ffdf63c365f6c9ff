package spending_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheReportedCostIsTheSimulatorsBill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, api := testenv.Cloud(t, upcloudtest.Config{})
		ledger := spending.NewLedger(0, spend.Limit{})
		servers := ledger.Watch(api, testenv.Owner(), testenv.Catalog(t, api))
		teardown := fleet.New(testenv.Owner(), 0, servers, api, testenv.Tracer{}, &testenv.Meter{}, fleet.NewInventory(servers, testenv.Owner()))
		cloud.AddServer("node-group", testenv.Owner().ClusterLabels())

		for i, life := range []time.Duration{time.Minute, time.Hour - 20*time.Second, time.Hour, 150 * time.Minute} {
			claim := server.Claim{Name: "a", UID: fmt.Sprint(i)}
			created, err := servers.CreateServer(t.Context(), testenv.Spec(claim))
			require.NoError(t, err)
			_, err = servers.ListServers(t.Context(), testenv.Owner().ClusterLabels())
			require.NoError(t, err)
			time.Sleep(life)
			for gone := false; !gone; time.Sleep(5 * time.Second) {
				gone, _ = teardown.Terminate(t.Context(), server.Member{Claim: claim, Server: created.ID}, server.NotDrained)
			}
		}

		total := 0.0
		for _, charge := range ledger.Report(func(spend.Series) bool { return true }) {
			total += charge.Cost
		}
		assert.InDelta(t, cloud.Bill().Cents/100, total, 1e-6)
		time.Sleep(time.Hour)
		assert.Zero(t, ledger.Levels(spend.Limits{Cluster: spend.LimitOf(0)})[0].Used)
	})
}

func TestTheCommandsReadTheStoredLimitAndItsUse(t *testing.T) {
	store := &testenv.State{}
	persister := state.NewPersister(store)
	limits := spend.Limits{Cluster: spend.LimitOf(5 * pricing.Cent)}
	ledger := spending.NewLedger(0, limits.Cluster)
	persister.Add(state.LedgerKey, ledger)
	ledger.Reserve(spend.Launch{ClaimUID: "a", Rate: 2 * pricing.Cent, Limits: limits})
	require.NoError(t, persister.Save(t.Context()))

	stored, err := spending.ReadStored(t.Context(), store)

	require.NoError(t, err)
	assert.Equal(t, spend.Levels{{Limit: 5 * pricing.Cent, Used: 2 * pricing.Cent}}, stored.Ledger.Levels(spend.Limits{Cluster: stored.Ledger.ClusterLimit()}))
}
