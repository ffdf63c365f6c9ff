// Package startupwarnings reports what went wrong on a node that has joined.
package startupwarnings

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

type Controller struct {
	clock    clock.Clock
	writer   client.Writer
	recorder events.Recorder
}

func NewController(clk clock.Clock, writer client.Writer, recorder events.Recorder) *Controller {
	return &Controller{clk, writer, recorder}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	mayNeedWarning := func(node *corev1.Node) bool {
		return node.Labels[v1alpha2.LabelNodeClass] != "" && (hasUnreportedFailure(node) || kube.AwaitsCloudController(node))
	}
	return builder.ControllerManagedBy(m).Named("node.startupwarnings").
		For(&corev1.Node{}, kube.Where(mayNeedWarning)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func (c *Controller) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	if hasUnreportedFailure(node) {
		c.recorder.Publish(kube.Warning(node, "UserDataFailed", fmt.Sprintf(
			"A script in spec.userData of UpCloudNodeClass %s failed, and the node joined anyway; read /var/log/cloud-init-output.log on the node",
			node.Labels[v1alpha2.LabelNodeClass])))
		if err := kube.Annotate(ctx, c.writer, node, v1alpha2.AnnotationUserDataFailureReported, "true"); err != nil {
			return reconcile.Result{}, err
		}
	}
	if !kube.AwaitsCloudController(node) {
		return reconcile.Result{}, nil
	}
	if left := kube.CloudControllerDeadline - c.clock.Since(node.CreationTimestamp.Time); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	c.recorder.Publish(kube.Warning(node, "CloudControllerDidNotInitialize", kube.CloudControllerLacksAccess().Error()))
	return reconcile.Result{}, nil
}

func hasUnreportedFailure(node *corev1.Node) bool {
	return node.Labels[cloudinit.LabelUserDataFailed] == "true" && node.Annotations[v1alpha2.AnnotationUserDataFailureReported] == ""
}
