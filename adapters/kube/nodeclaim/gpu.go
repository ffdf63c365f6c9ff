package nodeclaim

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

// GPUController removes a GPU node whose GPUs never appear. Core would wait
// for them without limit, on the dearest servers there are.
type GPUController struct {
	client   client.Client
	recorder events.Recorder
}

// NewGPUController returns a GPUController.
func NewGPUController(kubeClient client.Client, recorder events.Recorder) *GPUController {
	return &GPUController{kubeClient, recorder}
}

// Register implements Karpenter's controller interface.
func (c *GPUController) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.gpu").For(&karpv1.NodeClaim{}).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile looks at the Node once the deadline has passed.
func (c *GPUController) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if claim.Labels[v1alpha2.LabelGPUCount] == "" || !Registered(claim) || !claim.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil
	}
	if left := time.Until(Condition(claim, karpv1.ConditionTypeRegistered).LastTransitionTime.Add(repair.GPUDeadline)); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	var node corev1.Node
	if err := c.client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	spared := node.Annotations[karpv1.DoNotRepairAnnotationKey] == "true" || claim.Annotations[karpv1.DoNotRepairAnnotationKey] == "true"
	if spared || hasReportedGPU(&node, Condition(claim, karpv1.ConditionTypeInitialized).IsTrue()) {
		return reconcile.Result{}, nil
	}
	c.recorder.Publish(kube.Warning(claim, "GPUNotReported", fmt.Sprintf(
		"Node %s reported no GPU within %.0f minutes, and is removed; check that the NVIDIA driver is installed and that the device plugin runs on it",
		node.Name, repair.GPUDeadline.Minutes())))
	return reconcile.Result{}, client.IgnoreNotFound(c.client.Delete(ctx, claim))
}

// hasReportedGPU takes any of NVIDIA's resources, as partitioned and shared GPUs
// have names of their own. A kubelet keeps a resource, at zero, while its plugin
// restarts: on a node that did initialize, that is no reason to evict its pods.
func hasReportedGPU(node *corev1.Node, initialized bool) bool {
	for name, amount := range node.Status.Capacity {
		if strings.HasPrefix(string(name), "nvidia.com/") && (initialized || !amount.IsZero()) {
			return true
		}
	}
	return false
}
