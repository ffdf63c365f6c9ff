package purchase

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// WorkloadOf identifies pods that replace each other. A change to their requests, selector, node affinity or tolerations makes a new workload.
// Jobs that differ only in their names are one workload. The result is stored, so the way that it is computed never changes.
func WorkloadOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Job" {
		anyJob := *pod
		anyJob.OwnerReferences = []metav1.OwnerReference{{Kind: owner.Kind, Controller: owner.Controller}}
		pod = &anyJob
	}
	return digest(describe(pod) + describeNodeAffinity(pod))
}

// keysOf adds the key that format version 2 has stored for the pod. That tells all Jobs apart, and ignores node affinity.
func keysOf(pod *corev1.Pod) []string { return []string{WorkloadOf(pod), digest(describe(pod))} }

func describe(pod *corev1.Pod) string {
	text := fmt.Append(nil, reservation.ShapeOf(pod), pod.Spec.NodeSelector)
	for _, toleration := range pod.Spec.Tolerations {
		// We add the first kind, and core's scheduler adds the second to its copy.
		if toleration.Key != v1alpha2.ReservationKey && toleration.Effect != corev1.TaintEffectPreferNoSchedule {
			text = fmt.Append(text, " ", toleration.Key, "=", toleration.Value)
		}
	}
	return string(text)
}

// describeNodeAffinity is the same for the copies that are scheduled. Core may remove all terms but the last, and we may rule out NodePools.
func describeNodeAffinity(pod *corev1.Pod) string {
	var text []byte
	for _, r := range lo.LastOrEmpty(podspec.NodeTerms(pod.Spec)).MatchExpressions {
		if r.Key != karpv1.NodePoolLabelKey || r.Operator != corev1.NodeSelectorOpNotIn {
			text = fmt.Appendf(text, " %s %s %q", r.Key, r.Operator, r.Values)
		}
	}
	return string(text)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:5])
}

func workloadsOf(pods []*corev1.Pod) []string {
	keys := sets.New[string]()
	for _, pod := range pods {
		keys.Insert(WorkloadOf(pod))
	}
	return sets.List(keys)
}

func isOfAny(workloads []string, pod *corev1.Pod) bool {
	return slices.ContainsFunc(keysOf(pod), func(key string) bool { return slices.Contains(workloads, key) })
}
