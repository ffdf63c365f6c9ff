// Package paiduntil updates the paid-until annotation when a new billing period
// begins. The annotation is for people: no decision depends on it.
package paiduntil

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// Controller keeps the annotation current on each NodeClaim and its Node.
type Controller struct {
	clock  clock.Clock
	writer client.Writer
	period billing.Period
}

func NewController(clk clock.Clock, writer client.Writer, hold billing.Hold) *Controller {
	return &Controller{clk, writer, hold.Period()}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.paiduntil").
		For(&karpv1.NodeClaim{}, kube.Where(nodeclaim.Registered)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile waits for registration, when core copies the NodeClaim's annotations to its Node.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	from, known := kube.Timestamp(claim, v1alpha2.AnnotationPaidFrom)
	if !known || !nodeclaim.Registered(claim) {
		return reconcile.Result{}, nil
	}
	until := c.period.End(from, c.clock.Now())
	if shown, _ := kube.Timestamp(claim, v1alpha2.AnnotationPaidUntil); !shown.Equal(until.Truncate(time.Second)) {
		// The NodeClaim is written last, so that a failure repeats both writes.
		for _, object := range []client.Object{&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Status.NodeName}}, claim} {
			if err := kube.Stamp(ctx, c.writer, object, v1alpha2.AnnotationPaidUntil, until); err != nil {
				return reconcile.Result{}, err
			}
		}
	}
	return reconcile.Result{RequeueAfter: until.Sub(c.clock.Now()) + time.Second}, nil
}
