package workloads

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
)

// addBuffer counts the pods that a CapacityBuffer keeps room for.
func (r *reader) addBuffer(name string, doc manifest.Document) error {
	var buffer autoscalingv1beta1.CapacityBuffer
	if err := r.decodeStrictly(doc, doc.Object, &buffer); err != nil {
		return err
	}
	spec := fieldsOf(doc).at("spec")
	target := nameOf("PodTemplate", doc.GetNamespace(), spec.text("podTemplateRef.name"))
	if ref := buffer.Spec.ScalableRef; ref != nil {
		target = nameOf(ref.Kind, doc.GetNamespace(), ref.Name)
	}
	found, isGiven := r.templateOf(target)
	if !isGiven {
		r.warnOfMissing(doc, "spec", target)
		return nil
	}
	template, err := r.decode(doc, found)
	if err != nil {
		return err
	}
	scaled := 0
	if workload, isWorkload := r.workloads[target]; isWorkload {
		scaled = r.scale(target, replicated(fieldsOf(workload).at("spec"))[0])
	}
	r.note(bufferNote, name)
	return r.addPods(name, doc, template, bufferReplicas(buffer.Spec, scaled, resources.RequestsForSpec(&template.Spec)))
}

// bufferReplicas follows core: the larger of replicas and percentage, within the limits. Limits alone give as many as fit in them.
func bufferReplicas(spec autoscalingv1beta1.CapacityBufferSpec, scaled int, requests corev1.ResourceList) int {
	wanted := max(float64(ptr.Deref(spec.Replicas, 0)), math.Ceil(float64(scaled)*float64(ptr.Deref(spec.Percentage, 0))/100))
	fit := math.Inf(1)
	for name, limit := range spec.Limits {
		if request := requests[name]; request.Sign() > 0 {
			fit = min(fit, math.Floor(float64(limit.MilliValue())/float64(request.MilliValue())))
		}
	}
	if spec.Replicas == nil && (spec.Percentage == nil || scaled == 0) && !math.IsInf(fit, 1) {
		wanted = fit
	}
	return int(max(0, min(wanted, fit, MaxPods+1)))
}
