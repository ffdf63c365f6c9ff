package core

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// IsVirtualPod reports whether the pod only stands for a replica of a CapacityBuffer.
func IsVirtualPod(pod *corev1.Pod) bool { return coreprovisioning.IsVirtualPod(pod) }

// VirtualPods returns the pods that stand for the replicas of CapacityBuffers. They must not be changed.
func (s *Stack) VirtualPods(ctx context.Context) []*corev1.Pod {
	if !options.FromContext(ctx).FeatureGates.CapacityBuffer {
		return nil
	}
	return s.virtualPods.GetAll(ctx)
}

func (s *Stack) updateBuffers(ctx context.Context, results corescheduling.Results) {
	if !options.FromContext(ctx).FeatureGates.CapacityBuffer {
		return
	}
	s.Cluster.UpdateBufferPodCounts(bufferPodsByNode(results))
	if err := updateBufferConditions(ctx, s.plain, results); err != nil {
		log.FromContext(ctx).Error(err, "failed updating the status of CapacityBuffers")
	}
}

// bufferPodsByNode counts the virtual pods on each node, by provider ID. Core does not remove such a node as empty.
func bufferPodsByNode(results corescheduling.Results) map[string]int {
	counts := map[string]int{}
	for _, node := range results.ExistingNodes {
		for _, pod := range node.Pods {
			if IsVirtualPod(pod) {
				counts[node.ProviderID()]++
			}
		}
	}
	return counts
}

// countByBuffer counts virtual pods by their CapacityBuffer.
func countByBuffer(pods []*corev1.Pod) map[client.ObjectKey]int {
	counts := map[client.ObjectKey]int{}
	for _, pod := range pods {
		if IsVirtualPod(pod) {
			counts[client.ObjectKey{Namespace: pod.Annotations[autoscalingv1beta1.BufferNamespaceAnnotation], Name: pod.Annotations[autoscalingv1beta1.BufferNameAnnotation]}]++
		}
	}
	return counts
}

// updateBufferConditions sets the Provisioning condition of each CapacityBuffer, with core's reasons.
func updateBufferConditions(ctx context.Context, kubeClient client.Client, results corescheduling.Results) error {
	var buffers autoscalingv1beta1.CapacityBufferList
	if err := kubeClient.List(ctx, &buffers); err != nil {
		return err
	}
	fitting := countByBuffer(PodsOn(results.ExistingNodes))
	launching := countByBuffer(PodsOf(results.NewNodeClaims))
	failed := countByBuffer(slices.Collect(maps.Keys(results.PodErrors)))

	var errs []error
	for i := range buffers.Items {
		buffer := &buffers.Items[i]
		key := client.ObjectKeyFromObject(buffer)
		condition, known := provisioningCondition(buffer, fitting[key], launching[key], failed[key])
		stored := buffer.DeepCopy()
		if known && meta.SetStatusCondition(&buffer.Status.Conditions, condition) {
			errs = append(errs, kubeClient.Status().Patch(ctx, buffer, kube.LockedPatch(stored)))
		}
	}
	return errors.Join(errs...)
}

// provisioningCondition reports false if the round did not see all of the buffer's pods.
func provisioningCondition(buffer *autoscalingv1beta1.CapacityBuffer, fitting, launching, failed int) (_ metav1.Condition, known bool) {
	condition := metav1.Condition{Type: autoscalingv1beta1.ProvisioningCondition, Status: metav1.ConditionFalse, ObservedGeneration: buffer.Generation}
	switch replicas := int(ptr.Deref(buffer.Status.Replicas, 0)); {
	case !meta.IsStatusConditionTrue(buffer.Status.Conditions, autoscalingv1beta1.ReadyForProvisioningCondition):
		condition.Reason = "NotReadyForProvisioning"
		condition.Message = "The buffer's ReadyForProvisioning condition is not true"
	case replicas == 0:
		condition.Reason = "BufferEmpty"
		condition.Message = "The buffer has no replicas"
	case launching+failed > 0:
		condition.Reason = "RequiresNewCapacity"
		condition.Message = fmt.Sprintf("Of %d replicas, %d need a new node and %d cannot be scheduled", replicas, launching, failed)
	case fitting == replicas:
		condition.Status = metav1.ConditionTrue
		condition.Reason = "FitsExistingCapacity"
		condition.Message = fmt.Sprintf("The existing nodes have room for all %d replicas", replicas)
	default:
		return condition, false
	}
	return condition, true
}
