package karpenter

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
)

// ghostDelay is far longer than core takes to note a claim's deletion.
const ghostDelay = 10 * time.Second

// ghostRemover mends a race in core. A static pool that scales down deletes a claim, and then counts it
// as leaving. One too new for a finalizer may be gone and forgotten in between, and is then counted for
// good: it takes a place under limits.nodes, and can keep the pool from ever replacing a node.
type ghostRemover struct {
	client client.Reader
	counts *state.NodePoolState
}

// ghost is a claim that vanished before it had a server.
type ghost struct{ claim, pool string }

func (g ghostRemover) Register(_ context.Context, m manager.Manager) error {
	return builder.TypedControllerManagedBy[ghost](m).Named("static.ghosts").
		Watches(&karpv1.NodeClaim{}, handler.TypedFuncs[client.Object, ghost]{DeleteFunc: noteGhost}).Complete(g)
}

func noteGhost(_ context.Context, deletion event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ghost]) {
	if claim, ok := deletion.Object.(*karpv1.NodeClaim); ok && claim.Status.ProviderID == "" {
		queue.AddAfter(ghost{claim.Name, claim.Labels[karpv1.NodePoolLabelKey]}, ghostDelay)
	}
}

func (g ghostRemover) Reconcile(ctx context.Context, gone ghost) (reconcile.Result, error) {
	err := g.client.Get(ctx, client.ObjectKey{Name: gone.claim}, &karpv1.NodeClaim{})
	if apierrors.IsNotFound(err) {
		// Core has forgotten which pool it was in.
		g.counts.SetNodeClaimMapping(gone.pool, gone.claim)
		g.counts.Cleanup(gone.claim)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
