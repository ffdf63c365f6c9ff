package core

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
)

func TestANodeClaimThatCoreStillCountsAfterItsDeletionIsRemovedFromItsState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inPool := func(name string) *karpv1.NodeClaim {
			return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{karpv1.NodePoolLabelKey: "static"}}}
		}
		counts := state.NewNodePoolState()
		counts.UpdateNodeClaim(inPool("running"), false)
		counts.UpdateNodeClaim(inPool("new"), false)
		counts.Cleanup("new")
		counts.MarkNodeClaimDeleting("static", "new")
		require.Zero(t, counts.ReserveNodeCount("static", 2, 1), "core no longer has this fault")
		queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[staleEntry]())
		defer queue.ShutDown()

		onDelete(t.Context(), event.DeleteEvent{Object: inPool("new")}, queue)
		gone, _ := queue.Get()
		_, err := (&staleStateController{fake.NewFakeClient(inPool("running")), counts}).remove(t.Context(), gone)

		require.NoError(t, err)
		assert.EqualValues(t, 1, counts.ReserveNodeCount("static", 2, 2))
	})
}
