package persistence_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/state/persistence"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// startingManager starts each runnable as soon as it is added.
type startingManager struct {
	manager.Manager

	start func(manager.Runnable)
}

func (m startingManager) Add(runnable manager.Runnable) error {
	m.start(runnable)
	return nil
}

func TestOtherControllersWaitForTheRestoreUnlessItIsForbidden(t *testing.T) {
	for failure, starts := range map[error]bool{io.EOF: false, fault.Denied: true} {
		synctest.Test(t, func(t *testing.T) {
			store := &testenv.State{}
			store.Fail(failure)
			persister := state.NewPersister(store)
			pauses := launch.NewPauses()
			persister.Add(state.NodeClassPausesKey, pauses)
			ctx, _ := testenv.Logs(t.Context())
			ctx, stop := context.WithCancel(ctx)
			m, err := persistence.WithState(startingManager{start: func(runnable manager.Runnable) {
				go func() { assert.NoError(t, runnable.Start(ctx)) }()
			}}, persister)
			require.NoError(t, err)
			var started atomic.Bool
			require.NoError(t, m.Add(manager.RunnableFunc(func(context.Context) error {
				started.Store(true)
				return nil
			})))

			time.Sleep(time.Minute)
			synctest.Wait()
			assert.Equal(t, starts, started.Load())
			store.Fail(nil)
			time.Sleep(time.Minute)
			synctest.Wait()
			assert.True(t, started.Load())
			first := store.Saves()
			time.Sleep(time.Minute)
			synctest.Wait()
			assert.Equal(t, first+2, store.Saves(), "a state that does not change is written twice a minute, in case it was deleted")

			pauses.Begin(nodeclass.Version{}, backoff.NodesFailToJoin, "")
			stop()
			synctest.Wait()
			assert.Equal(t, first+3, store.Saves(), "the last change is saved at shutdown")
		})
	}
}
