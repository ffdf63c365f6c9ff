package nodeclaim

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// Timestamp reads an annotation that holds a time.
func Timestamp(claim *karpv1.NodeClaim, annotation string) (at time.Time, found bool) {
	at, err := time.Parse(time.RFC3339, claim.Annotations[annotation])
	return at, err == nil
}

// Stamp stores a time in an annotation.
func Stamp(ctx context.Context, writer client.Writer, object client.Object, annotation string, at time.Time) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotation, at.UTC().Format(time.RFC3339))
	return client.IgnoreNotFound(writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}

// PaidController moves each claim's paid-until time on as a new period begins. No decision rests on that time.
type PaidController struct {
	writer client.Writer
	period billing.Period
}

// NewPaidController returns a PaidController.
func NewPaidController(writer client.Writer, period billing.Period) *PaidController {
	return &PaidController{writer, period}
}

// Register implements Karpenter's controller interface.
func (c *PaidController) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.paid").For(&karpv1.NodeClaim{}, Where(Registered)).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile waits for registration, when core copies the claim's annotations to its Node, and keeps both true.
func (c *PaidController) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	from, known := Timestamp(claim, v1alpha2.AnnotationPaidFrom)
	if !known || !Registered(claim) {
		return reconcile.Result{}, nil
	}
	until := c.period.End(from, time.Now())
	if shown, _ := Timestamp(claim, v1alpha2.AnnotationPaidUntil); !shown.Equal(until.Truncate(time.Second)) {
		// The claim is last, so that a failure repeats both.
		for _, object := range []client.Object{&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Status.NodeName}}, claim} {
			if err := Stamp(ctx, c.writer, object, v1alpha2.AnnotationPaidUntil, until); err != nil {
				return reconcile.Result{}, err
			}
		}
	}
	return reconcile.Result{RequeueAfter: time.Until(until) + time.Second}, nil
}
