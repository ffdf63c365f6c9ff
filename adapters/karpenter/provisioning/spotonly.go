package provisioning

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
)

// keepOffSpotOnlyPools returns the pods, with a copy in place of each that asks for no GPU. The copy
// avoids the NodePools that have GPU plans only because they require spot, so core tries the next NodePool.
func (p Planner) keepOffSpotOnlyPools(ctx context.Context, pods []*corev1.Pod) ([]*corev1.Pod, error) {
	names, err := p.instanceTypes.SpotOnlyPools(ctx)
	if err != nil || len(names) == 0 {
		return pods, err
	}
	avoid := corev1.NodeSelectorRequirement{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpNotIn, Values: names}
	restricted := slices.Clone(pods)
	for i, pod := range pods {
		if !instancetype.AsksForGPU(pod) {
			restricted[i] = withRequirement(pod, avoid)
		}
	}
	return restricted, nil
}

func withRequirement(original *corev1.Pod, requirement corev1.NodeSelectorRequirement) *corev1.Pod {
	pod := original.DeepCopy()
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	affinity := pod.Spec.Affinity.NodeAffinity
	required := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = []corev1.NodeSelectorTerm{{}}
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, requirement)
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = required
	return pod
}
