package snapshot

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// quotaBlocker finds a ResourceQuota that has no room for a second copy of each of the pods.
func (s *Snapshot) quotaBlocker(pods []*protection.Pod) protection.Blocker {
	for _, quota := range lo.ToSlicePtr(s.quotas) {
		needed := corev1.ResourceList{}
		for _, pod := range pods {
			source := s.sources[pod]
			if source.Namespace != quota.Namespace || !isInScope(quota, source) {
				continue
			}
			needed = resources.MergeInto(needed, usageOf(source))
			if name, found := exceededResource(quota, needed); found {
				return protection.Blocker{Cause: protection.SuccessorRefused, Message: fmt.Sprintf(
					"pod %s needs a successor, and ResourceQuota %s has no room in %s for it", pod.Name, client.ObjectKeyFromObject(quota), name)}
			}
		}
	}
	return protection.Blocker{}
}

func exceededResource(quota *corev1.ResourceQuota, needed corev1.ResourceList) (_ corev1.ResourceName, found bool) {
	total := resources.Merge(quota.Status.Used, needed)
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		amount := needed[name]
		if limit, isLimited := quota.Spec.Hard[name]; isLimited && !amount.IsZero() && resources.Cmp(total[name], limit) > 0 {
			return name, true
		}
	}
	return "", false
}

// usageOf returns the pod's use under every name by which a ResourceQuota can limit it.
func usageOf(pod *corev1.Pod) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	ceiling := resources.Ceiling(pod)
	for name, amount := range ceiling.Requests {
		usage[name] = amount
		usage["requests."+name] = amount
	}
	for name, amount := range ceiling.Limits {
		usage["limits."+name] = amount
	}
	return usage
}

func isInScope(quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		scopes = append(scopes, selector.MatchExpressions...)
	}
	return lo.EveryBy(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return matchesScope(scope, pod) })
}

// matchesScope is false for a scope that it does not know. If Kubernetes then refuses a successor, its move is undone.
func matchesScope(scope corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	isBestEffort := pod.Status.QOSClass == corev1.PodQOSBestEffort
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopePriorityClass:
		return matchesPriorityClass(scope, pod.Spec.PriorityClassName)
	default:
		return false
	}
}

func matchesPriorityClass(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpExists:
		return class != ""
	default:
		return class == ""
	}
}
