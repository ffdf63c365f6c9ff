package karpenter

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
)

const gpuResource = corev1.ResourceName(capacity.GPU)

// GPUHint tells a pending GPU pod when no pool asks for GPU plans. Core would
// say only that no instance type has enough resources.
type GPUHint struct{ provider *CloudProvider }

// NewGPUHint returns a GPUHint.
func NewGPUHint(provider *CloudProvider) *GPUHint { return &GPUHint{provider} }

// Register implements Karpenter's controller interface.
func (h *GPUHint) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("pod.gpuhint").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(awaitsGPU))).
		Complete(reconcile.AsReconciler(m.GetClient(), h))
}

func awaitsGPU(object client.Object) bool {
	pod, ok := object.(*corev1.Pod)
	return ok && podutils.IsProvisionable(pod) && !resources.IsZero(resources.RequestsForPods(pod)[gpuResource])
}

// Reconcile repeats the hint for as long as it holds.
func (h *GPUHint) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if !awaitsGPU(pod) {
		return reconcile.Result{}, nil
	}
	again := reconcile.Result{RequeueAfter: 5 * time.Minute}
	var pools karpv1.NodePoolList
	if err := h.provider.config.Client.List(ctx, &pools); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing NodePools: %w", err)
	}
	for _, pool := range pools.Items {
		if !kube.IsOurs(pool.Spec.Template.Spec.NodeClassRef) {
			continue
		}
		instanceTypes, err := h.provider.GetInstanceTypes(ctx, &pool)
		if err != nil {
			return reconcile.Result{}, err
		}
		if slices.ContainsFunc(instanceTypes, hasGPU) {
			return again, nil
		}
	}
	h.provider.config.Recorder.Publish(noGPUPool(pod))
	return again, nil
}

func hasGPU(it *cloudprovider.InstanceType) bool { return !resources.IsZero(it.Capacity[gpuResource]) }
