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
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
)

type Controller struct {
	clock     clock.PassiveClock
	purchases *purchase.Tracker
	// ledger and losses are told of each lost node, so that its pods get another even at a limit.
	ledger *spending.Ledger
	losses *state.Losses
}

func NewController(clk clock.PassiveClock, purchases *purchase.Tracker, ledger *spending.Ledger, losses *state.Losses) *Controller {
	return &Controller{clk, purchases, ledger, losses}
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
	if member, err := nodeclaim.Member(claim); err == nil {
		c.ledger.SetAwaitsRepair(member.Server, awaitsRepair(claim))
	}
	if claim.Annotations[v1alpha2.AnnotationRemovedFor] != "" && !nodeclaim.Initialized(claim) {
		c.recordFailedStart(claim)
	}
	if err := c.purchases.Review(ctx, claim); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: c.purchases.YoungFor(claim)}, nil
}

// awaitsRepair is false for a NodeClaim that an operator has deleted, and for one that had no pods to move.
func awaitsRepair(claim *karpv1.NodeClaim) bool {
	_, isStopped := nodeclaim.StopOf(claim)
	removal := nodeclaim.RemovalOf(claim)
	hasFailed := isStopped || claim.Annotations[v1alpha2.AnnotationRemovedFor] != ""
	return hasFailed || claim.DeletionTimestamp != nil && removal.Reason != nodeclaim.ForDeletion && removal.Reason != nodeclaim.ForEmptiness
}

// recordFailedStart takes each workload to have had the whole node, because the purchase does not say how they shared it.
func (c *Controller) recordFailedStart(claim *karpv1.NodeClaim) {
	bought, _ := purchase.Of(claim)
	pods := int(claim.Spec.Resources.Requests.Pods().Value())
	for _, workload := range bought.Workloads {
		c.losses.Add(displacement.Loss{ID: string(claim.UID), Workload: workload, Pods: max(1, pods), Until: c.clock.Now().UTC()}, c.clock.Now())
	}
}
