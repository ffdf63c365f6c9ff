package provisioning

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// constraints is what the pods of a batch demand of the other pods on their node.
type constraints struct {
	// selectors select the pods that some pod's anti-affinity or spread counts on each node.
	selectors []labels.Selector
	// topologyKeys is every key of an affinity, an anti-affinity or a spread.
	topologyKeys sets.Set[string]
}

// term is one affinity, anti-affinity or spread of a pod.
type term struct {
	key      string
	selector *metav1.LabelSelector
}

func affinityTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) (terms []term) {
	for _, t := range required {
		terms = append(terms, term{t.TopologyKey, t.LabelSelector})
	}
	for _, t := range preferred {
		terms = append(terms, term{t.PodAffinityTerm.TopologyKey, t.PodAffinityTerm.LabelSelector})
	}
	return terms
}

// attractingTerms returns the terms that keep a pod with others.
func attractingTerms(pod *corev1.Pod) []term {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	affinity := pod.Spec.Affinity.PodAffinity
	return affinityTerms(affinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PreferredDuringSchedulingIgnoredDuringExecution)
}

// repellingTerms returns the terms that keep a pod away from others.
func repellingTerms(pod *corev1.Pod) (terms []term) {
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAntiAffinity != nil {
		anti := pod.Spec.Affinity.PodAntiAffinity
		terms = affinityTerms(anti.RequiredDuringSchedulingIgnoredDuringExecution, anti.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		terms = append(terms, term{spread.TopologyKey, spread.LabelSelector})
	}
	return terms
}

func (t term) isPerNode() bool { return t.key == corev1.LabelHostname }

func constraintsOf(pods []*corev1.Pod) constraints {
	c := constraints{topologyKeys: sets.New[string]()}
	seen := sets.New[string]()
	for _, pod := range pods {
		for _, t := range attractingTerms(pod) {
			c.topologyKeys.Insert(t.key)
		}
		for _, t := range repellingTerms(pod) {
			c.topologyKeys.Insert(t.key)
			if !t.isPerNode() || seen.Has(t.selector.String()) {
				continue
			}
			seen.Insert(t.selector.String())
			// The API server accepts no pod with an invalid selector, and core takes one to select nothing.
			if selector, err := metav1.LabelSelectorAsSelector(t.selector); err == nil {
				c.selectors = append(c.selectors, selector)
			}
		}
	}
	return c
}

// describe returns "" for a pod that may share a node with any other. Pods with the same description may share a node with the same pods.
func (c constraints) describe(pod *corev1.Pod) string {
	var selectedBy []int
	for i, selector := range c.selectors {
		if selector.Matches(labels.Set(pod.Labels)) {
			selectedBy = append(selectedBy, i)
		}
	}
	ports := scheduling.GetHostPorts(pod)
	if len(selectedBy) == 0 && len(ports) == 0 && !slices.ContainsFunc(repellingTerms(pod), term.isPerNode) {
		return ""
	}
	// A spread may count only the pods that have the same value of some label, such as the pods of one ReplicaSet.
	var labelValues []string
	var spreads strings.Builder
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		spreads.WriteString(spread.String())
		for _, key := range spread.MatchLabelKeys {
			labelValues = append(labelValues, pod.Labels[key])
		}
	}
	return fmt.Sprint(pod.Namespace, selectedBy, ports, labelValues, pod.Spec.Affinity.String(), spreads.String())
}

// unit is pods that must get the same node. Most are one pod.
type unit []*corev1.Pod

// unitsOf divides the pods of one NodeClaim. Those that may depend on being on one node form one unit.
func unitsOf(ctx context.Context, reader client.Reader, pods []*corev1.Pod) (units []unit, _ error) {
	sharedVolumes, err := sharedSingleNodeVolumes(ctx, reader, pods)
	if err != nil {
		return nil, err
	}
	attracting := attractingSelectors(pods)
	var together unit
	for _, pod := range pods {
		isSelected := slices.ContainsFunc(attracting, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
		if isSelected || slices.ContainsFunc(attractingTerms(pod), term.isPerNode) || sharedVolumes.HasAny(podspec.VolumeClaimsOf(pod)...) {
			together = append(together, pod)
		} else {
			units = append(units, unit{pod})
		}
	}
	if len(together) > 0 {
		units = append(units, together)
	}
	return units, nil
}

// attractingSelectors select the pods that some pod wants on its own node.
func attractingSelectors(pods []*corev1.Pod) (selectors []labels.Selector) {
	for _, pod := range pods {
		for _, t := range attractingTerms(pod) {
			// The API server accepts no pod with an invalid selector.
			if selector, err := metav1.LabelSelectorAsSelector(t.selector); err == nil && t.isPerNode() {
				selectors = append(selectors, selector)
			}
		}
	}
	return selectors
}

// sharedSingleNodeVolumes returns the ReadWriteOnce volumes that more than one of the pods uses.
func sharedSingleNodeVolumes(ctx context.Context, reader client.Reader, pods []*corev1.Pod) (sets.Set[client.ObjectKey], error) {
	var used []client.ObjectKey
	for _, pod := range pods {
		used = append(used, podspec.VolumeClaimsOf(pod)...)
	}
	shared := sets.New[client.ObjectKey]()
	for _, key := range lo.FindDuplicates(used) {
		volumeClaim := &corev1.PersistentVolumeClaim{}
		if err := reader.Get(ctx, key, volumeClaim); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading PersistentVolumeClaim %s: %w", key, err)
		}
		if slices.Equal(volumeClaim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
			shared.Insert(key)
		}
	}
	return shared, nil
}
