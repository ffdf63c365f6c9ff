package persistence_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/state/persistence"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func isClosed(signal <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func TestOtherControllersWaitForTheRestoreUnlessItIsForbidden(t *testing.T) {
	for failure, starts := range map[error]bool{io.EOF: false, fault.Denied: true} {
		synctest.Test(t, func(t *testing.T) {
			store := &testenv.State{}
			store.Fail(failure)
			persister := state.NewPersister(store)
			pauses := launch.NewPauses()
			persister.Add(state.NodeClassPausesKey, pauses)
			controller := persistence.NewController(persister)
			ctx, _ := testenv.Logs(t.Context())
			ctx, stop := context.WithCancel(ctx)
			go func() { assert.NoError(t, controller.Start(ctx)) }()

			time.Sleep(time.Minute)
			assert.Equal(t, starts, isClosed(controller.Restored()))
			store.Fail(nil)
			time.Sleep(time.Minute)
			assert.True(t, isClosed(controller.Restored()))
			assert.Equal(t, 1, store.Saves())

			pauses.Begin(nodeclass.Version{}, backoff.NodesFailToJoin, "")
			stop()
			synctest.Wait()
			assert.Equal(t, 2, store.Saves(), "the last change is saved at shutdown")
		})
	}
}
