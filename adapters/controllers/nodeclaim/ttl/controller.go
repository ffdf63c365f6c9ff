// Package ttl renews the UPCLOUD_NODECLAIM_TTL timer of each node that is in use.
// A disruption method removes the nodes whose timer has run out.
package ttl

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// expiredRecheck is how soon an expired node is checked again. It may get a pod while it waits for the budget.
const expiredRecheck = 5 * time.Second

type Controller struct {
	clock   clock.Clock
	client  client.Client
	cluster *state.Cluster
	ttl     billing.TTL
}

func NewController(clk clock.Clock, kubeClient client.Client, cluster *state.Cluster, ttl billing.TTL) *Controller {
	return &Controller{clk, kubeClient, cluster, ttl}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	if c.ttl == 0 {
		return nil
	}
	return builder.ControllerManagedBy(m).Named("nodeclaim.ttl").For(&karpv1.NodeClaim{}).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile waits for the timer to run out, and then restarts it if the node has pods or is about to get some.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	switch remaining := disruption.RemainingTTL(claim, time.Duration(c.ttl), c.clock.Now()); {
	case !kube.IsOurs(claim.Spec.NodeClassRef) || !nodeclaim.Registered(claim):
		return reconcile.Result{}, nil
	case remaining > 0:
		return reconcile.Result{RequeueAfter: remaining}, nil
	case !claim.DeletionTimestamp.IsZero():
		// The taint is for other tools. Core has already cordoned the node.
		taint := corev1.Taint{Key: v1alpha2.TaintDecommissioning, Effect: corev1.TaintEffectNoSchedule}
		return kube.RetryConflict(kube.StoreTaint(ctx, c.client, c.client, claim.Status.NodeName, taint, true))
	}
	pods, err := nodeutils.ReschedulablePods(ctx, c.client, claim.Status.NodeName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if len(pods) > 0 || c.cluster.IsNodeNominated(claim.Status.ProviderID) {
		if err := kube.Stamp(ctx, c.client, claim, v1alpha2.AnnotationTTLResetAt, c.clock.Now()); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: expiredRecheck}, nil
}
