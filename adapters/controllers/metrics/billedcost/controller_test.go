package billedcost_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/metrics/billedcost"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func TestAnHourIsCountedOnceAfterItsSeriesWasScrapedAndItIsStored(t *testing.T) {
	_, api := testenv.Cloud(t, upcloudtest.Config{})
	store := &testenv.State{}
	clk := clocktesting.NewFakeClock(time.Now())
	meter := &testenv.Meter{}
	claim := testenv.NodeClaim("a")
	claim.Annotations[v1alpha2.AnnotationCentsPerHour] = "25"
	known := testenv.Catalog(t, api)
	var config struct {
		Client    client.Reader
		Ledger    *spending.Ledger
		Persister *state.Persister
	}
	newLeader := func() {
		config.Persister = state.NewPersister(store)
		config.Ledger = spending.NewLedger(0, spend.Limit{})
		config.Persister.Add(state.LedgerKey, config.Ledger)
		require.NoError(t, config.Persister.Restore(t.Context()))
	}
	newLeader()
	created, err := config.Ledger.Watch(api, testenv.Owner(), known).CreateServer(t.Context(), testenv.Spec(server.Claim{Name: "a", UID: "a"}))
	require.NoError(t, err)
	claim.Status.ProviderID = created.ID.ProviderID()
	config.Client = testenv.Kubernetes(claim).Build()
	controller := billedcost.NewController(clk, config.Client, known, config.Ledger, config.Persister, meter)
	countedAfter := func(wait time.Duration) []string {
		clk.Step(wait)
		_, err := controller.Reconcile(t.Context())
		require.NoError(t, err)
		return meter.Counted(ports.BilledCost, "amount")
	}

	assert.Equal(t, []string{"0"}, countedAfter(0))
	store.Fail(io.EOF)
	assert.Equal(t, []string{"0"}, countedAfter(time.Minute))
	store.Fail(nil)
	assert.Equal(t, []string{"0", "0.25"}, countedAfter(0))

	newLeader()
	controller = billedcost.NewController(clk, config.Client, known, config.Ledger, config.Persister, meter)
	countedAfter(0)
	assert.Equal(t, []string{"0", "0.25", "0"}, countedAfter(time.Minute))
	assert.Equal(t, []string{"0", "1", "0"}, meter.Counted(ports.Purchases, "amount"))
}
