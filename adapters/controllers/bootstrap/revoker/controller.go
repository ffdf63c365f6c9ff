// Package revoker deletes a NodeClaim's token once that is no longer needed.
package revoker

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const workers = 10

// Controller deletes a NodeClaim's token when its node has joined or the NodeClaim is being deleted.
//
// It does not record the deletion, because writes to NodeClaims slow down a
// burst. After a restart, it repeats the deletion for each token that has not expired.
type Controller struct{ credentials ports.Credentials }

func NewController(credentials ports.Credentials) *Controller { return &Controller{credentials} }

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("bootstrap.revoker").
		For(&karpv1.NodeClaim{}, builder.WithPredicates(kube.OnlyUpdatesThat(tokenToRevokeChanged))).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile revokes the NodeClaim's token if it is no longer needed.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if id := tokenToRevoke(claim); id != "" {
		return reconcile.Result{}, c.credentials.Revoke(ctx, id)
	}
	return reconcile.Result{}, nil
}

// tokenToRevoke returns the ID of the NodeClaim's token, if it is no longer needed and may still be valid.
func tokenToRevoke(claim *karpv1.NodeClaim) string {
	if !nodeclaim.Registered(claim) && claim.DeletionTimestamp.IsZero() {
		return ""
	}
	if attempt, _ := nodeclaim.Attempt(claim); time.Since(attempt.Began) < bootstrap.CredentialLifetime {
		return attempt.TokenID
	}
	return ""
}

func tokenToRevokeChanged(before, after *karpv1.NodeClaim) bool {
	return tokenToRevoke(before) != tokenToRevoke(after)
}
