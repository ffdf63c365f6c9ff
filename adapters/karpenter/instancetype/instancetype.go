package instancetype

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// UpCloud's CSI driver, and how many volumes it attaches to one server.
const (
	csiDriver      = "storage.csi.upcloud.com"
	volumesPerNode = 14
)

// New returns the instance type of an offer. Its one offering is available.
func New(o offer.Offer, zone string) *cloudprovider.InstanceType {
	requirements := scheduling.NewLabelRequirements(kube.PlanLabels(o.Plan, zone))
	// A key that is left out would match any requirement on it.
	for _, key := range []string{v1alpha2.LabelGPUCount, v1alpha2.LabelGPUModel, corev1.LabelWindowsBuild} {
		if !requirements.Has(key) {
			requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
		}
	}
	return &cloudprovider.InstanceType{
		Name:         o.Plan.Name,
		Requirements: requirements,
		Offerings: cloudprovider.Offerings{{
			Requirements: scheduling.NewRequirements(requirements.Get(corev1.LabelTopologyZone), requirements.Get(karpv1.CapacityTypeLabelKey)),
			Price:        o.Price.PerHour(),
			Available:    true,
			Compatible:   true,
		}},
		Capacity: resourceList(o.Node.Capacity),
		Overhead: &cloudprovider.InstanceTypeOverhead{
			KubeReserved:      resourceList(o.Node.Settings.KubeReserved),
			SystemReserved:    resourceList(o.Node.Settings.SystemReserved),
			EvictionThreshold: resourceList(o.Node.EvictionMargin()),
		},
		VolumeAttachmentLimits: map[string]int{csiDriver: volumesPerNode},
	}
}

// Unavailable is the same instance type, unavailable. Core still prices the nodes that run on it.
func Unavailable(it *cloudprovider.InstanceType) *cloudprovider.InstanceType {
	return &cloudprovider.InstanceType{
		Name: it.Name, Requirements: it.Requirements, Capacity: it.Capacity, Overhead: it.Overhead, VolumeAttachmentLimits: it.VolumeAttachmentLimits,
		Offerings: cloudprovider.Offerings{{Requirements: it.Offerings[0].Requirements, Price: it.Offerings[0].Price, Compatible: true}},
	}
}

func resourceList(amounts capacity.Amounts) corev1.ResourceList {
	list := make(corev1.ResourceList, len(amounts))
	for name, amount := range amounts {
		list[corev1.ResourceName(name)] = resource.MustParse(name.Format(amount))
	}
	return list
}

// GPU is the resource by which pods request a GPU.
const GPU = corev1.ResourceName(capacity.GPU)

// PlanOfServer is all that a server says about its plan.
func PlanOfServer(s server.Server) plan.Plan {
	return plan.Plan{Name: s.Plan, Family: plan.Unknown, Cores: s.Cores, MemoryMiB: s.MemoryMiB}
}

// Allows reports whether the requirements admit the instance type.
func Allows(requirements scheduling.Requirements, it *cloudprovider.InstanceType) bool {
	return requirements.IsCompatible(it.Requirements, scheduling.AllowUndefinedWellKnownLabels)
}

// Size is the CPU, memory and pods of a resource list.
func Size(list corev1.ResourceList) offer.Size {
	return offer.Size{MilliCPU: list.Cpu().MilliValue(), MemoryBytes: list.Memory().Value(), Pods: list.Pods().Value()}
}

// Amounts is the CPU, memory and GPUs of a resource list.
func Amounts(list corev1.ResourceList) capacity.Amounts {
	gpus := list[GPU]
	return capacity.Amounts{capacity.CPU: list.Cpu().MilliValue(), capacity.Memory: list.Memory().Value(), capacity.GPU: gpus.Value()}
}
