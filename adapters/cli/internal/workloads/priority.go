package workloads

import (
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
)

// builtInPriorities returns the values of Kubernetes' own PriorityClasses. The empty name stands for the global default.
func builtInPriorities() map[string]int32 {
	return map[string]int32{"": 0, "system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
}

func (r *reader) addPriorityClass(doc manifest.Document) error {
	var class schedulingv1.PriorityClass
	err := r.decodeStrictly(doc, doc.Object, &class)
	r.priorities[class.Name] = class.Value
	if class.GlobalDefault {
		r.priorities[""] = class.Value
	}
	return err
}

// applyPriorityClass leaves a pod that has been admitted as it is.
func (r *reader) applyPriorityClass(spec *corev1.PodSpec) {
	if spec.Priority != nil {
		return
	}
	priority, found := r.priorities[spec.PriorityClassName]
	if !found {
		r.note(priorityClassNote, spec.PriorityClassName)
	}
	spec.Priority = &priority
}
