package instancetype

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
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
