// Package stalledlaunch keeps one NodeClaim that has no server from stopping all scaling.
//
// Core makes no decision while its state holds a NodeClaim without a provider ID. After a create request with an
// unknown outcome, that lasts for minutes. So core's state is given a placeholder for such a NodeClaim. Nothing is stored.
package stalledlaunch

import (
	"context"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	utilscontroller "sigs.k8s.io/karpenter/pkg/utils/controller"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/launchspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// Informer is the controller that copies NodeClaims into core's state.
type Informer interface {
	reconcile.Reconciler
	Name() string
}

// Controller takes the place and the name of core's controller.
type Controller struct {
	Core          Informer
	Clock         clock.PassiveClock
	Client        client.Reader
	Cluster       *state.Cluster
	InstanceTypes *instancetype.Provider
	Overlay       func(pool string, instanceType *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error)
}

// Register implements Karpenter's controller interface, with core's options.
func (c *Controller) Register(ctx context.Context, m manager.Manager) error {
	isOurs := func(claim *karpv1.NodeClaim) bool { return kube.IsOurs(claim.Spec.NodeClassRef) }
	return builder.ControllerManagedBy(m).Named(c.Core.Name()).For(&karpv1.NodeClaim{}, nodeclaim.Where(isOurs)).
		WithOptions(controller.Options{MaxConcurrentReconciles: utilscontroller.LinearScaleReconciles(utilscontroller.CPUCount(ctx), 10, 3000)}).
		Complete(c)
}

// Reconcile leaves every NodeClaim to core, unless its launch has stalled.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	claim := &karpv1.NodeClaim{}
	err := c.Client.Get(ctx, request.NamespacedName, claim, client.UnsafeDisableDeepCopy)
	if err != nil || claim.Status.ProviderID != "" {
		return c.Core.Reconcile(ctx, request)
	}
	if left := launchspec.UntilStalled(claim, c.Clock.Now()); left > 0 {
		if _, err := c.Core.Reconcile(ctx, request); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: left}, nil
	}
	resolved, err := c.InstanceTypes.ForNodeClaim(ctx, claim)
	if err != nil {
		return reconcile.Result{}, err
	}
	placeholder, err := launchspec.Spec{Resolved: resolved, Claim: claim, Overlay: c.Overlay}.Placeholder()
	if err != nil {
		return reconcile.Result{}, err
	}
	c.Cluster.UpdateNodeClaim(placeholder)
	return reconcile.Result{}, nil
}
