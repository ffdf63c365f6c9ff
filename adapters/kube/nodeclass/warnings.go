package nodeclass

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// IgnoredFields warns of fields that are accepted only so that older manifests apply.
func IgnoredFields(spec v1alpha2.UpCloudNodeClassSpec) []advice.Problem {
	if !lo.FromPtr(spec.AntiAffinity) {
		return nil
	}
	return []advice.Problem{{Cause: "spec.antiAffinity has no effect", Fix: "create a server group with anti-affinity and name it in spec.serverGroupUUID"}}
}

// MissingFromNodePool warns of the NodeClass's labels and taints that the NodePool lacks. Core plans with the NodePool's alone.
func MissingFromNodePool(spec domain.Spec, pool *karpv1.NodePool) []advice.Problem {
	var warnings []advice.Problem
	warn := func(format string, args ...any) {
		warnings = append(warnings, advice.Problem{Cause: fmt.Sprintf(format, args...), Fix: "add it to the NodePool's template"})
	}
	template := pool.Spec.Template
	for key, value := range spec.Labels {
		if actual, ok := template.Labels[key]; !ok || actual != value {
			warn("NodePool %s lacks the label %s=%s, so no node is launched for a pod that selects it", pool.Name, key, value)
		}
	}
	for _, taint := range spec.Taints {
		if !declares(pool, taint.Key, taint.Effect) {
			warn("NodePool %s lacks the taint %s:%s, which all its nodes get, so pods must tolerate a taint that the NodePool does not show", pool.Name, taint.Key, taint.Effect)
		}
	}
	return warnings
}

func declares(pool *karpv1.NodePool, key, effect string) bool {
	spec := pool.Spec.Template.Spec
	return slices.ContainsFunc(slices.Concat(spec.Taints, spec.StartupTaints), func(t corev1.Taint) bool { return t.Key == key && string(t.Effect) == effect })
}

// TaintsMissingFrom returns the NodeClass's taints that keep pods away, and that the NodePool lacks.
func TaintsMissingFrom(pool *karpv1.NodePool, class *v1alpha2.UpCloudNodeClass) (missing []corev1.Taint) {
	for _, own := range class.Spec.Taints {
		taint := corev1.Taint{Key: own.Key, Value: string(own.Value), Effect: corev1.TaintEffect(own.Effect)}
		isRepeated := slices.ContainsFunc(missing, func(earlier corev1.Taint) bool { return earlier.MatchTaint(&taint) })
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !isRepeated && !declares(pool, own.Key, own.Effect) {
			missing = append(missing, taint)
		}
	}
	return missing
}
