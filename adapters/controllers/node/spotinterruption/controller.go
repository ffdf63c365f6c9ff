// Package spotinterruption makes a spot plan unavailable as soon as one of its nodes
// starts an unexpected shutdown. The node's pods are pending again before UpCloud
// shows the server as stopped, and would otherwise get the same plan.
package spotinterruption

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

type Controller struct{ unavailable *catalog.UnavailableOfferings }

func NewController(unavailable *catalog.UnavailableOfferings) *Controller {
	return &Controller{unavailable}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("node.spotinterruption").
		For(&corev1.Node{}, kube.Where(isBeingReclaimed)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile leaves the teardown to interruption handling, which asks UpCloud first.
func (c *Controller) Reconcile(_ context.Context, node *corev1.Node) (reconcile.Result, error) {
	if isBeingReclaimed(node) {
		c.unavailable.MarkUnavailable(nodeclass.Version{}, node.Labels[corev1.LabelInstanceTypeStable], backoff.Reclaimed)
	}
	return reconcile.Result{}, nil
}

// isBeingReclaimed is false for our own shutdowns: core removes the initialized label from a node that it reboots.
// The kubelet gives every cause of NotReady the same reason, so only its message shows a shutdown.
func isBeingReclaimed(node *corev1.Node) bool {
	return node.DeletionTimestamp == nil &&
		node.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot && node.Labels[karpv1.NodeInitializedLabelKey] == "true" &&
		strings.Contains(nodeutils.GetCondition(node, corev1.NodeReady).Message, "node is shutting down")
}
