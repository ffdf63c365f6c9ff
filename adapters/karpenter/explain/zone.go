package explain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// OneZone explains why only one pod with anti-affinity between zones can run.
var OneZone = advice.Problem{
	Cause: "its anti-affinity needs a second zone, and a UKS cluster has one",
	Fix:   "use the topologyKey " + corev1.LabelHostname + ", or make the rule preferred",
}

// NeedsAnotherZone looks for a scheduled pod in the pod's own namespace whose zone its anti-affinity keeps it out of.
func NeedsAnotherZone(ctx context.Context, reader client.Reader, pod *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		isZonal := term.TopologyKey == corev1.LabelTopologyZone || term.TopologyKey == corev1.LabelTopologyRegion
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if !isZonal || err != nil || len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
			return false
		}
		others, _ := kube.ListPods(ctx, reader, client.InNamespace(pod.Namespace)) // Without them, the later checks still run.
		return slices.ContainsFunc(others, func(other *corev1.Pod) bool {
			return podutils.IsScheduled(other) && podutils.IsActive(other) && selector.Matches(labels.Set(other.Labels))
		})
	})
}
