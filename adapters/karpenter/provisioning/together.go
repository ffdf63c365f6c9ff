package provisioning

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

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
