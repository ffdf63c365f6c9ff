package topology

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// PrefersSpread reports whether the pod wants to be apart from others, and kube-scheduler would still bind it beside them.
func PrefersSpread(pod *corev1.Pod) bool { return slices.ContainsFunc(Repelling(pod), isSoftPerNode) }

func isSoftPerNode(t Term) bool { return t.IsPerNode() && !t.IsRequired }

// WithoutPreferredSpread returns a copy of the pod that is apart from others only where it requires that.
func WithoutPreferredSpread(original *corev1.Pod) *corev1.Pod {
	pod := original.DeepCopy()
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAntiAffinity != nil {
		pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = nil
	}
	pod.Spec.TopologySpreadConstraints = slices.DeleteFunc(pod.Spec.TopologySpreadConstraints, func(spread corev1.TopologySpreadConstraint) bool {
		return spread.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
	return pod
}

// IsLessSpread reports whether a move would leave the pod less spread than it asked for and was.
// before and after are the other pods of its node.
func IsLessSpread(pod *corev1.Pod, before, after []*corev1.Pod) bool {
	return slices.ContainsFunc(Repelling(pod), func(t Term) bool {
		selector := t.Selector()
		isCounted := func(other *corev1.Pod) bool {
			return other.UID != pod.UID && other.Namespace == pod.Namespace && selector.Matches(labels.Set(other.Labels))
		}
		spread := protection.Spread{Wanted: max(1, t.MaxSkew), Present: 1 + lo.CountBy(before, isCounted)}
		return isSoftPerNode(t) && spread.IsWorseWith(1+lo.CountBy(after, isCounted))
	})
}
