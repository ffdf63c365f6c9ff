package core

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

// staleStateDelay is far longer than core takes to record a NodeClaim's deletion.
const staleStateDelay = 10 * time.Second

// staleStateController removes a stale entry that a race leaves in core's state.
//
// A static NodePool that scales down deletes a NodeClaim, and then marks it as deleting.
// A NodeClaim too new for a finalizer can be gone between the two steps. Core then counts
// it forever against limits.nodes, which can keep the NodePool from replacing any node.
type staleStateController struct {
	client client.Reader
	state  *state.NodePoolState
}

// staleEntry is a NodeClaim that was deleted before it had a server.
type staleEntry struct{ claim, pool string }

func (c *staleStateController) Register(_ context.Context, m manager.Manager) error {
	return builder.TypedControllerManagedBy[staleEntry](m).Named("nodeclaim.stalestate").
		Watches(&karpv1.NodeClaim{}, handler.TypedFuncs[client.Object, staleEntry]{DeleteFunc: onDelete}).
		Complete(reconcile.TypedFunc[staleEntry](c.remove))
}

func onDelete(_ context.Context, deletion event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[staleEntry]) {
	if claim, ok := deletion.Object.(*karpv1.NodeClaim); ok && claim.Status.ProviderID == "" {
		queue.AddAfter(staleEntry{claim.Name, claim.Labels[karpv1.NodePoolLabelKey]}, staleStateDelay)
	}
}

func (c *staleStateController) remove(ctx context.Context, stale staleEntry) (reconcile.Result, error) {
	err := c.client.Get(ctx, client.ObjectKey{Name: stale.claim}, &karpv1.NodeClaim{})
	if apierrors.IsNotFound(err) {
		// Core no longer knows the NodeClaim's NodePool, which Cleanup needs.
		c.state.SetNodeClaimMapping(stale.pool, stale.claim)
		c.state.Cleanup(stale.claim)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
