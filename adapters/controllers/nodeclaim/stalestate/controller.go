// Package stalestate removes a stale entry that a race leaves in core's state.
//
// A static NodePool that scales down deletes a NodeClaim, and then marks it as deleting.
// A NodeClaim too new for a finalizer can be gone between the two steps. Core then counts
// it forever against limits.nodes, which can keep the NodePool from replacing any node.
package stalestate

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

// delay is far longer than core takes to record a NodeClaim's deletion.
const delay = 10 * time.Second

// Controller removes stale entries.
type Controller struct {
	Client client.Reader
	State  *state.NodePoolState
}

// entry is a NodeClaim that was deleted before it had a server.
type entry struct{ claim, pool string }

// Register implements Karpenter's controller interface. The name is a released metric label.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.TypedControllerManagedBy[entry](m).Named("static.ghosts").
		Watches(&karpv1.NodeClaim{}, handler.TypedFuncs[client.Object, entry]{DeleteFunc: onDelete}).
		Complete(reconcile.TypedFunc[entry](c.remove))
}

func onDelete(_ context.Context, deletion event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[entry]) {
	if claim, ok := deletion.Object.(*karpv1.NodeClaim); ok && claim.Status.ProviderID == "" {
		queue.AddAfter(entry{claim.Name, claim.Labels[karpv1.NodePoolLabelKey]}, delay)
	}
}

func (c *Controller) remove(ctx context.Context, stale entry) (reconcile.Result, error) {
	err := c.Client.Get(ctx, client.ObjectKey{Name: stale.claim}, &karpv1.NodeClaim{})
	if apierrors.IsNotFound(err) {
		// Core no longer knows the NodeClaim's NodePool, which Cleanup needs.
		c.State.SetNodeClaimMapping(stale.pool, stale.claim)
		c.State.Cleanup(stale.claim)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
