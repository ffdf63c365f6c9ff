package state_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/garbagecollection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// stored has every field of the stored state. The tests run at midnight on 1 January 2000.
var stored = map[string]string{
	"ledger": `{"periodNanoseconds":3600000000000,"since":"1999-12-31T20:00:00Z","servers":[{"id":"b","claimUID":"u","pool":"web","plan":"p","rate":2000000,` +
		`"from":"1999-12-31T23:30:00Z","paidUntil":"2000-01-01T00:30:00Z","reportedUntil":"1999-12-31T23:30:00Z","goneAt":"1999-12-31T23:40:00Z",` +
		`"replaces":["a"],"exceededLimit":true,"failed":true}],"limit":5000000}`,
	"wasted-purchases": `{"nodepool/web":{"batches":["1999-12-31T23:50:00Z"],"versions":{"web":"p/1 c/1"},"cause":"a taint",` +
		`"pausedUntil":"2000-01-01T00:10:00Z","pauseNanoseconds":600000000000}}`,
	"nodeclass-pauses": `[{"uid":"c","generation":1,"history":{"cause":"NodesFailToJoin","pauseNanoseconds":900000000000,"pausedUntil":"2000-01-01T00:10:00Z",` +
		`"message":"why","failedClaims":["x","y","z"],"lastFailure":"1999-12-31T23:55:00Z"}}]`,
	"loads": `{"web":{"latest":[{"requests":{"milliCPU":500,"memoryBytes":1024,"pods":1},"unmovable":true}],"batches":[{"at":"1999-12-31T23:50:00Z","pods":2}],` +
		`"present":{"milliCPU":1,"memoryBytes":2,"pods":3},"ranges":[{"until":"1999-12-31T23:55:00Z",` +
		`"low":{"milliCPU":0,"memoryBytes":0,"pods":0},"high":{"milliCPU":4,"memoryBytes":5,"pods":6}}]}}`,
	"outage":  `{"lastSeen":"1999-12-31T23:58:00Z"}`,
	"orphans": `{"a":{"firstSeen":"1999-12-31T23:50:00Z","deletionBegan":"1999-12-31T23:55:00Z"}}`,
}

type controller struct {
	*state.Persister
	ledger  *spending.Ledger
	breaker *spending.CircuitBreaker
	pauses  *launch.Pauses
	health  *kube.Health
}

func newController(store ports.State) controller {
	c := controller{
		Persister: state.NewPersister(store), ledger: spending.NewLedger(0, spend.LimitOf(5*pricing.Cent)), breaker: spending.NewCircuitBreaker(),
		pauses: launch.NewPauses(), health: kube.NewHealth(testenv.Kubernetes().Build(), repair.Toleration(time.Hour)),
	}
	c.Add(state.LedgerKey, c.ledger)
	c.Add(state.WastedPurchasesKey, c.breaker)
	c.Add(state.NodeClassPausesKey, c.pauses)
	c.Add(state.OutageKey, c.health)
	c.Add(state.OrphansKey, &garbagecollection.Timers{})
	c.Add(state.LoadsKey, &state.Loads{})
	return c
}

func TestTheStoredStateIsReadWholeAndNeverChangesItsFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &testenv.State{}
		require.NoError(t, store.Save(t.Context(), stored))
		c := newController(store)

		require.NoError(t, c.Restore(t.Context()))
		require.NoError(t, c.Save(t.Context()))

		again, _ := store.Load(t.Context())
		assert.Equal(t, stored, again)
		assert.Equal(t, 1, store.Saves(), "what has not changed is not written")
		assert.Equal(t, 2*pricing.Cent, c.ledger.Levels(spend.Limits{Cluster: c.ledger.ClusterLimit()})[0].Used)
		assert.Contains(t, c.breaker.Pause(waste.OfPool("web")).Message, "a taint")
		inCoolDown, _ := c.health.InOutage(t.Context())
		assert.True(t, inCoolDown)

		class := nodeclass.Version{UID: "c", Generation: 1}
		time.Sleep(10 * time.Minute)
		c.pauses.RecordLaunchFailure(class, "next", "")
		pause, _ := c.pauses.Active(class)
		assert.Equal(t, 30*time.Minute, pause.Length, "the count and the back-off carry on")
	})
}

func TestADamagedPartLosesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &testenv.State{}
		require.NoError(t, store.Save(t.Context(), map[string]string{"ledger": "{", "wasted-purchases": stored["wasted-purchases"]}))
		c := newController(store)

		err := c.Restore(t.Context())

		require.ErrorIs(t, err, state.ErrDamaged)
		require.ErrorContains(t, err, "ledger")
		assert.False(t, c.breaker.IsEmpty())
	})
}
