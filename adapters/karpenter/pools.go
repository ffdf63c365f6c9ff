package karpenter

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
)

// isStuck reports whether core has tried to place the pod, and could not.
func isStuck(cluster *state.Cluster, pod *corev1.Pod) bool {
	key := client.ObjectKeyFromObject(pod)
	return !cluster.PodSchedulingDecisionTime(key).IsZero() && cluster.PodSchedulingSuccessTime(key).IsZero()
}

// dynamicPools returns our pools that launch for pending pods, in the order that core tries them.
func (p *CloudProvider) dynamicPools(ctx context.Context, reader client.Client) (pools []*karpv1.NodePool, err error) {
	all, err := nodepoolutils.ListManaged(ctx, reader, p)
	if err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	for _, pool := range all {
		if pool.Spec.Replicas == nil && pool.DeletionTimestamp.IsZero() {
			pools = append(pools, pool)
		}
	}
	nodepoolutils.OrderByWeight(pools)
	return pools, nil
}

// host is a pool's demands on a pod, apart from its size.
type host struct {
	taints       scheduling.Taints
	requirements scheduling.Requirements
}

func hostOf(pool *karpv1.NodePool) host {
	h := host{requirements: poolRequirements(pool)}
	h.requirements.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, pool.Name))
	for _, taint := range pool.Spec.Template.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			h.taints = append(h.taints, taint)
		}
	}
	return h
}

func (h host) takes(pod *corev1.Pod) bool {
	return h.taints.ToleratesPod(pod) == nil && h.requirements.IsCompatible(scheduling.NewStrictPodRequirements(pod), scheduling.AllowUndefinedWellKnownLabels)
}

// daemonRequests is what the DaemonSets take of each of a pool's nodes. With no listing it is nothing.
func daemonRequests(ctx context.Context, reader client.Reader, h host) corev1.ResourceList {
	var sets appsv1.DaemonSetList
	_ = reader.List(ctx, &sets)
	var pods []*corev1.Pod
	for i := range sets.Items {
		if pod := daemonset.PodForDaemonSet(&sets.Items[i]); pod != nil && h.takes(pod) {
			pods = append(pods, pod)
		}
	}
	return resources.RequestsForPods(pods...)
}

func sizeOf(list corev1.ResourceList) packing.Size {
	return packing.Size{MilliCPU: list.Cpu().MilliValue(), MemoryBytes: list.Memory().Value(), Pods: list.Pods().Value()}
}

func packingPlan(it *cloudprovider.InstanceType, daemons packing.Size) packing.Plan {
	return packing.Plan{Name: it.Name, Room: sizeOf(it.Allocatable()).Minus(daemons), Price: pricing.FromPerHour(it.Offerings[0].Price)}
}
