package kube

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// PlanLabels returns the labels of a node of this plan.
func PlanLabels(p plan.Plan, zone string) map[string]string {
	labels := map[string]string{
		corev1.LabelInstanceTypeStable: p.Name,
		corev1.LabelArchStable:         karpv1.ArchitectureAmd64,
		corev1.LabelOSStable:           string(corev1.Linux),
		// UpCloud's cloud controller gives both the zone's name.
		corev1.LabelTopologyZone:    zone,
		corev1.LabelTopologyRegion:  zone,
		karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
		v1alpha2.LabelFamily:        string(p.Family),
		v1alpha2.LabelCPU:           strconv.Itoa(p.Cores),
		v1alpha2.LabelMemory:        strconv.Itoa(p.MemoryMiB),
		v1alpha2.LabelStorageSize:   strconv.Itoa(p.BundledGB),
	}
	if p.IsSpot() {
		labels[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot
	}
	if p.HasGPU() {
		labels[v1alpha2.LabelGPUCount] = strconv.Itoa(p.GPUs)
	}
	if p.GPUModel != "" {
		labels[v1alpha2.LabelGPUModel] = p.GPUModel
	}
	return labels
}

// PlanOf is the inverse of PlanLabels, for a node whose plan UpCloud may no longer list.
func PlanOf(labels map[string]string) plan.Plan {
	number := func(key string) int {
		n, _ := strconv.Atoi(labels[key])
		return n
	}
	return plan.Plan{
		Name:      labels[corev1.LabelInstanceTypeStable],
		Family:    plan.Family(labels[v1alpha2.LabelFamily]),
		Cores:     number(v1alpha2.LabelCPU),
		MemoryMiB: number(v1alpha2.LabelMemory),
		BundledGB: number(v1alpha2.LabelStorageSize),
		GPUs:      number(v1alpha2.LabelGPUCount),
		GPUModel:  labels[v1alpha2.LabelGPUModel],
	}
}
