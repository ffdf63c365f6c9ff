// Package capacitybuffer makes core provision again while a node starts.
//
// Core learns that a node holds a CapacityBuffer only when it provisions, and it skips
// the round after a launch if the create request is still running. A node that is usable
// before the next round, 30 s later, would be removed as empty and launched again.
package capacitybuffer

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// Provisioner is the part of core's provisioner that starts a round.
type Provisioner interface{ Trigger(uid types.UID) }

// Controller triggers the provisioner.
type Controller struct{ Provisioner Provisioner }

// Register implements Karpenter's controller interface.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.buffers").
		For(&karpv1.NodeClaim{}, nodeclaim.Where(isStarting)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func isStarting(claim *karpv1.NodeClaim) bool {
	return claim.Status.ProviderID != "" && !nodeclaim.Initialized(claim)
}

// Reconcile starts a round.
func (c *Controller) Reconcile(_ context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	c.Provisioner.Trigger(claim.UID)
	return reconcile.Result{}, nil
}
