package instancetype

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// explicitRequirements finds the plans, families and GPUs that requirements name, and do not merely allow.
func explicitRequirements(requirements scheduling.Requirements) plan.Requirements {
	explicit := plan.Requirements{Plans: NamedValues(requirements, corev1.LabelInstanceTypeStable)}
	for _, family := range NamedValues(requirements, v1alpha2.LabelFamily) {
		explicit.Families = append(explicit.Families, plan.Family(family))
	}
	// Only GPU plans are sold as spot.
	explicit.GPU = requiresSpot(requirements) || mustExist(requirements, v1alpha2.LabelGPUCount) || mustExist(requirements, v1alpha2.LabelGPUModel)
	return explicit
}

// NamedValues returns the values of an In requirement, and nothing for any other operator.
func NamedValues(requirements scheduling.Requirements, key string) []string {
	if requirement := requirements.Get(key); requirement.Operator() == corev1.NodeSelectorOpIn {
		return requirement.Values()
	}
	return nil
}

// mustExist is also true for bounds such as Gt, which core reports as Exists.
func mustExist(requirements scheduling.Requirements, key string) bool {
	operator := requirements.Get(key).Operator()
	return requirements.Has(key) && (operator == corev1.NodeSelectorOpIn || operator == corev1.NodeSelectorOpExists)
}

// SpotIsGPUOnly is why a NodePool that requires spot has no plan for a pod that asks for no GPU.
const SpotIsGPUOnly backoff.Cause = "SpotIsGPUOnly"

// AsksForGPU reports whether the pod requests a device, or selects GPU nodes by a label.
func AsksForGPU(pod *corev1.Pod) bool {
	for name, amount := range resources.RequestsForPods(pod) {
		if strings.HasPrefix(string(name), "nvidia.com/") && !amount.IsZero() {
			return true
		}
	}
	return podutils.HasDRARequirements(pod) || namesGPUs(scheduling.NewStrictPodRequirements(pod))
}

// namesGPUs reports whether the requirements ask for GPU plans in some other way than by requiring spot.
func namesGPUs(requirements scheduling.Requirements) bool {
	return mustExist(requirements, v1alpha2.LabelGPUCount) || mustExist(requirements, v1alpha2.LabelGPUModel) ||
		slices.Contains(NamedValues(requirements, v1alpha2.LabelFamily), string(plan.GPU)) ||
		slices.ContainsFunc(NamedValues(requirements, corev1.LabelInstanceTypeStable), func(name string) bool { return plan.Plan{Name: name}.IsSpot() })
}

func requiresSpot(requirements scheduling.Requirements) bool {
	capacityType := requirements.Get(karpv1.CapacityTypeLabelKey)
	return capacityType.Has(karpv1.CapacityTypeSpot) && !capacityType.Has(karpv1.CapacityTypeOnDemand)
}

// SpotOnlyPools names the NodePools whose GPU plans are only for pods that ask for a GPU.
func (p *Provider) SpotOnlyPools(ctx context.Context) (names []string, _ error) {
	pools, err := nodepool.List(ctx, p.client)
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		// Core skips a NodePool whose instance types cannot be built, and reports why.
		if set, err := p.ForNodePool(ctx, pool); err == nil && set.IsSpotOnly && pool.Spec.Replicas == nil {
			names = append(names, pool.Name)
		}
	}
	return names, nil
}
