package core

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	utilscontroller "sigs.k8s.io/karpenter/pkg/utils/controller"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// retriggerInterval is core's. An object triggers again for as long as it needs a node.
const retriggerInterval = 10 * time.Second

// triggers takes the place of core's controllers that start a batch, because core keeps its batcher private.
type triggers struct{ *Stack }

func (t triggers) Register(ctx context.Context, m manager.Manager) error {
	workers := controller.Options{MaxConcurrentReconciles: utilscontroller.LinearScaleReconciles(utilscontroller.CPUCount(ctx), 10, 1000)}
	named := func(kind string) *builder.Builder {
		return builder.ControllerManagedBy(m).Named(provisionerName + ".trigger." + kind).WithOptions(workers)
	}
	err := errors.Join(
		named("pod").For(&corev1.Pod{}, kube.Where(podutils.IsProvisionable)).Complete(asReconciler(m, t.onPod)),
		named("node").For(&corev1.Node{}, kube.Where(kube.IsDisrupted)).Complete(asReconciler(m, t.onNode)),
	)
	if err != nil || !options.FromContext(ctx).FeatureGates.CapacityBuffer {
		return err
	}
	return named("nodeclaim").For(&karpv1.NodeClaim{}).Complete(asReconciler(m, t.onNodeClaim))
}

// onPod also tells core's state when the pod was first seen, for its metrics.
func (t triggers) onPod(_ context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if !podutils.IsProvisionable(pod) {
		return reconcile.Result{}, nil
	}
	t.Trigger(pod.UID)
	t.Cluster.AckPods(pod)
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}

// onNode triggers while the node is being disrupted, because its pods need another.
func (t triggers) onNode(_ context.Context, node *corev1.Node) (reconcile.Result, error) {
	if !kube.IsDisrupted(node) {
		return reconcile.Result{}, nil
	}
	t.Trigger(node.UID)
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}

// onNodeClaim triggers while a node starts. Core learns that a node holds a CapacityBuffer only when it provisions, and it
// skips the round after a launch if the create request is still running. A node that is usable before the next round,
// 30 s later, would be removed as empty and launched again.
func (t triggers) onNodeClaim(_ context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if claim.Status.ProviderID != "" && !nodeclaim.Initialized(claim) {
		t.Trigger(claim.UID)
	}
	return reconcile.Result{}, nil
}

type reconcileFunc[T client.Object] func(context.Context, T) (reconcile.Result, error)

func (f reconcileFunc[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	return f(ctx, object)
}

func asReconciler[T client.Object](m manager.Manager, f func(context.Context, T) (reconcile.Result, error)) reconcile.Reconciler {
	return reconcile.AsReconciler(m.GetClient(), reconcileFunc[T](f))
}
