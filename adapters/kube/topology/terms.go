// Package topology reads which pods must share a node, and which want to be apart.
package topology

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Term is one affinity, anti-affinity or spread of a pod.
type Term struct {
	Key        string
	IsRequired bool
	// MaxSkew is set for a spread.
	MaxSkew int

	selector *metav1.LabelSelector
}

// IsPerNode reports whether the term is about the pods of one node.
func (t Term) IsPerNode() bool { return t.Key == corev1.LabelHostname }

// Selector selects nothing if the term's is invalid, as in core. The API server accepts no such pod.
func (t Term) Selector() labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(t.selector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// SelectorText is the same for equal selectors.
func (t Term) SelectorText() string { return t.selector.String() }

func affinityTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) (terms []Term) {
	for _, t := range required {
		terms = append(terms, Term{Key: t.TopologyKey, IsRequired: true, selector: t.LabelSelector})
	}
	for _, t := range preferred {
		terms = append(terms, Term{Key: t.PodAffinityTerm.TopologyKey, selector: t.PodAffinityTerm.LabelSelector})
	}
	return terms
}

// Attracting returns the terms that keep a pod with others.
func Attracting(pod *corev1.Pod) []Term {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	affinity := pod.Spec.Affinity.PodAffinity
	return affinityTerms(affinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PreferredDuringSchedulingIgnoredDuringExecution)
}

// Repelling returns the terms that keep a pod away from others.
func Repelling(pod *corev1.Pod) (terms []Term) {
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAntiAffinity != nil {
		anti := pod.Spec.Affinity.PodAntiAffinity
		terms = affinityTerms(anti.RequiredDuringSchedulingIgnoredDuringExecution, anti.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		isRequired := spread.WhenUnsatisfiable == corev1.DoNotSchedule
		terms = append(terms, Term{Key: spread.TopologyKey, IsRequired: isRequired, MaxSkew: int(spread.MaxSkew), selector: spread.LabelSelector})
	}
	return terms
}

// HasPreferences reports whether the pod asks kube-scheduler for something that it does not require.
func HasPreferences(pod *corev1.Pod) bool {
	affinity := pod.Spec.Affinity
	prefersNodes := affinity != nil && affinity.NodeAffinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
	return prefersNodes || slices.ContainsFunc(append(Attracting(pod), Repelling(pod)...), func(t Term) bool { return !t.IsRequired })
}
