package karpenter

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
)

// stateRefreshInterval is how often core copies an unchanged NodeClaim into its state.
const stateRefreshInterval = time.Minute

// nodeClaimInformer is core's controller, with no error for a NodeClaim whose NodePool has been deleted. Core updates its
// state, and then fails to add the NodeClaim's cost to the NodePool. It would log that at every retry until the node is gone.
type nodeClaimInformer struct{ *informer.NodeClaimController }

func (i nodeClaimInformer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	result, err := i.NodeClaimController.Reconcile(ctx, request)
	if apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: stateRefreshInterval}, nil
	}
	return result, err
}
