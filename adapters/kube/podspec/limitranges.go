package podspec

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ApplyLimitRanges gives each container the default request for every resource that it has no request or limit for.
func ApplyLimitRanges(spec *corev1.PodSpec, namespace string, limitRanges []corev1.LimitRange) {
	defaults := defaultRequests(namespace, limitRanges)
	if len(defaults) == 0 {
		return
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			own := &containers[i].Resources
			own.Requests = lo.Assign(defaults, own.Limits, own.Requests)
		}
	}
}

// defaultRequests follows the API server, which fills a missing defaultRequest from default, then max, then min.
func defaultRequests(namespace string, limitRanges []corev1.LimitRange) corev1.ResourceList {
	defaults := corev1.ResourceList{}
	for _, limitRange := range slices.Backward(limitRanges) {
		for _, item := range limitRange.Spec.Limits {
			if limitRange.Namespace == namespace && item.Type == corev1.LimitTypeContainer {
				defaults = lo.Assign(defaults, item.Min, item.Max, item.Default, item.DefaultRequest)
			}
		}
	}
	// Kubernetes admits no pod with a negative request.
	maps.DeleteFunc(defaults, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.Sign() < 0 })
	return defaults
}
