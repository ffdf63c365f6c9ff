package nodeclaim

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
func Stamp(ctx context.Context, writer client.Writer, claim *karpv1.NodeClaim, annotation string, at time.Time) error {
	stored := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotation, at.UTC().Format(time.RFC3339))
	return client.IgnoreNotFound(writer.Patch(ctx, claim, client.MergeFrom(stored)))
}

// PaidController shows on each claim until when its server is paid for. Nothing reads it back.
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

// Reconcile waits for registration, so as not to race core's own writes to a new claim.
func (c *PaidController) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	from, known := Timestamp(claim, v1alpha2.AnnotationPaidFrom)
	if !known || !Registered(claim) {
		return reconcile.Result{}, nil
	}
	until := c.period.End(from, time.Now())
	if shown, _ := Timestamp(claim, v1alpha2.AnnotationPaidUntil); !shown.Equal(until.Truncate(time.Second)) {
		if err := Stamp(ctx, c.writer, claim, v1alpha2.AnnotationPaidUntil, until); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: time.Until(until) + time.Second}, nil
}
