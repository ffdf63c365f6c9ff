package bootstrap

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Revoker deletes a claim's token once its node has joined, or never will.
type Revoker struct {
	client      client.Writer
	credentials ports.Credentials
}

// NewRevoker returns a Revoker.
func NewRevoker(writer client.Writer, credentials ports.Credentials) *Revoker {
	return &Revoker{writer, credentials}
}

// Register implements Karpenter's controller interface.
func (r *Revoker) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("bootstrap.revoker").
		For(&karpv1.NodeClaim{}, nodeclaim.Where(hasSpentCredential)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), r))
}

func hasSpentCredential(claim *karpv1.NodeClaim) bool {
	attempt, _ := nodeclaim.Attempt(claim)
	return !attempt.Began.IsZero() && (nodeclaim.Registered(claim) || !claim.DeletionTimestamp.IsZero())
}

// Reconcile removes the record of the attempt last, so that a crash repeats the revocation.
func (r *Revoker) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if !hasSpentCredential(claim) {
		return reconcile.Result{}, nil
	}
	attempt, _ := nodeclaim.Attempt(claim)
	if err := r.credentials.Revoke(ctx, attempt.TokenID); err != nil {
		return reconcile.Result{}, err
	}
	stored := claim.DeepCopy()
	delete(claim.Annotations, v1alpha2.AnnotationLaunchAttempt)
	return reconcile.Result{}, client.IgnoreNotFound(r.client.Patch(ctx, claim, client.MergeFrom(stored)))
}
