// Package serverlabels applies changes of a NodeClass's serverLabels to running servers.
package serverlabels

import (
	"context"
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
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

const retryInterval = 30 * time.Second

type Controller struct {
	client   client.Client
	recorder events.Recorder
	fleet    *fleet.Fleet
}

func NewController(kubeClient client.Client, recorder events.Recorder, servers *fleet.Fleet) *Controller {
	return &Controller{kubeClient, recorder, servers}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.serverlabels").
		For(&karpv1.NodeClaim{}, kube.Where(nodeclaim.Registered)).
		Watches(&v1alpha2.UpCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(c.client), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile calls UpCloud only if the NodeClass's labels differ from those last applied.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	member, running := nodeclaim.Running(claim)
	if !running || !nodeclaim.Registered(claim) {
		return reconcile.Result{}, nil
	}
	var class v1alpha2.UpCloudNodeClass
	if err := c.client.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, &class); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	applied := nodeclaim.ServerLabels(claim)
	if maps.EqualFunc(applied, class.Spec.ServerLabels, func(has string, wanted v1alpha2.ServerLabelValue) bool { return has == string(wanted) }) {
		return reconcile.Result{}, nil
	}
	// An invalid spec is reported in the NodeClass's status.
	spec, problems := nodeclass.ParseAll(class.Spec)
	if len(problems) > 0 {
		return reconcile.Result{}, nil
	}

	if err := c.fleet.Relabel(ctx, member, slices.Collect(maps.Keys(applied)), spec.ServerLabels); err != nil {
		if !errors.Is(err, fault.WrongState) {
			c.recorder.Publish(kube.Warning(claim, "RelabelFailed", "spec.serverLabels could not be applied, will retry: "+err.Error()))
		}
		return reconcile.Result{RequeueAfter: retryInterval}, nil
	}
	stored := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha2.AnnotationServerLabels, nodeclaim.EncodeServerLabels(spec.ServerLabels))
	return reconcile.Result{}, client.IgnoreNotFound(c.client.Patch(ctx, claim, client.MergeFrom(stored)))
}
