package nodeclaim

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const relabelRetry = 30 * time.Second

// LabelController applies changes to a class's serverLabels to running servers.
type LabelController struct {
	client   client.Client
	recorder events.Recorder
	fleet    *fleet.Fleet
}

// NewLabelController returns a LabelController.
func NewLabelController(kubeClient client.Client, recorder events.Recorder, servers *fleet.Fleet) *LabelController {
	return &LabelController{kubeClient, recorder, servers}
}

// Register implements Karpenter's controller interface.
func (c *LabelController) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.serverlabels").
		For(&karpv1.NodeClaim{}, Where(Registered)).
		Watches(&v1alpha2.UpCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(c.client), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile calls UpCloud only if the class's labels differ from those last applied.
func (c *LabelController) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	member, err := Member(claim)
	if err != nil || !kube.IsOurs(claim.Spec.NodeClassRef) || !Registered(claim) || !claim.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil //nolint:nilerr // There is no running server of ours to label.
	}
	var class v1alpha2.UpCloudNodeClass
	if err := c.client.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, &class); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	spec, invalid := nodeclass.Parse(class.Spec)
	applied := server.Labels{}
	_ = json.Unmarshal([]byte(claim.Annotations[v1alpha2.AnnotationServerLabels]), &applied) // Unreadable is the same as none.
	if invalid != nil || maps.Equal(applied, spec.ServerLabels) {
		return reconcile.Result{}, nil //nolint:nilerr // The class's status tells of a spec that is invalid.
	}

	if err := c.fleet.Relabel(ctx, member, slices.Collect(maps.Keys(applied)), spec.ServerLabels); err != nil {
		if !errors.Is(err, fault.WrongState) {
			c.recorder.Publish(kube.Warning(claim, "RelabelFailed", "spec.serverLabels could not be applied, and will be tried again: "+err.Error()))
		}
		return reconcile.Result{RequeueAfter: relabelRetry}, nil
	}
	stored := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha2.AnnotationServerLabels, EncodeServerLabels(spec.ServerLabels))
	return reconcile.Result{}, client.IgnoreNotFound(c.client.Patch(ctx, claim, client.MergeFrom(stored)))
}
