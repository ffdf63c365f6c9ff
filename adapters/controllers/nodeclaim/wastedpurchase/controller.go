// Package wastedpurchase tells the circuit breaker of each server that is removed early, and of each that has proved useful.
package wastedpurchase

import (
	"context"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

type Controller struct {
	clock     clock.PassiveClock
	purchases *purchase.Tracker
	// ledger is told of each fault, so that a spend limit does not block the repair.
	ledger *spending.Ledger
}

func NewController(clk clock.PassiveClock, purchases *purchase.Tracker, ledger *spending.Ledger) *Controller {
	return &Controller{clk, purchases, ledger}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	hasHistory := func(claim *karpv1.NodeClaim) bool {
		return nodeclaim.Initialized(claim) || claim.DeletionTimestamp != nil || claim.Annotations[v1alpha2.AnnotationRemovedFor] != ""
	}
	return builder.ControllerManagedBy(m).Named("nodeclaim.wastedpurchase").For(&karpv1.NodeClaim{}, kube.Where(hasHistory)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile runs again when the server is old enough to count as useful.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if member, err := nodeclaim.Member(claim); err == nil && claim.Annotations[v1alpha2.AnnotationRemovedFor] != "" {
		c.ledger.Failed(member.Server)
	}
	if err := c.purchases.Review(ctx, claim); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(0, waste.MaxAge-c.clock.Since(claim.CreationTimestamp.Time))}, nil
}
