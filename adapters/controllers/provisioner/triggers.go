package provisioner

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	utilscontroller "sigs.k8s.io/karpenter/pkg/utils/controller"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// retriggerInterval is core's. An object triggers again for as long as it needs a node.
const retriggerInterval = 10 * time.Second

func triggerOptions(ctx context.Context) controller.Options {
	return controller.Options{MaxConcurrentReconciles: utilscontroller.LinearScaleReconciles(utilscontroller.CPUCount(ctx), 10, 1000)}
}

// PodTrigger starts a batch for each pod that needs a node.
type PodTrigger struct{ Provisioner *Controller }

// Register implements Karpenter's controller interface.
func (t *PodTrigger) Register(ctx context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named(name + ".trigger.pod").For(&corev1.Pod{}).WithOptions(triggerOptions(ctx)).
		Complete(reconcile.AsReconciler(m.GetClient(), t))
}

// Reconcile also tells core's state when the pod was first seen, for its metrics.
func (t *PodTrigger) Reconcile(_ context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if !podutils.IsProvisionable(pod) {
		return reconcile.Result{}, nil
	}
	t.Provisioner.Trigger(pod.UID)
	t.Provisioner.planner.Cluster.AckPods(pod)
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}

// NodeTrigger starts a batch for each node that is being disrupted, whose pods need another.
type NodeTrigger struct{ Provisioner *Controller }

// Register implements Karpenter's controller interface.
func (t *NodeTrigger) Register(ctx context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named(name + ".trigger.node").For(&corev1.Node{}).WithOptions(triggerOptions(ctx)).
		Complete(reconcile.AsReconciler(m.GetClient(), t))
}

// Reconcile triggers while the node has core's disruption taint.
func (t *NodeTrigger) Reconcile(_ context.Context, node *corev1.Node) (reconcile.Result, error) {
	if !kube.IsDisrupted(node) {
		return reconcile.Result{}, nil
	}
	t.Provisioner.Trigger(node.UID)
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}
