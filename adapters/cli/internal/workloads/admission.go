package workloads

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// decodeStrictly warns of unknown fields, which may be misspelt ones.
func (r *reader) decodeStrictly(doc manifest.Document, values object, into any) error {
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(values, into, true)
	if runtime.IsStrictDecodingError(err) {
		r.Warnings = append(r.Warnings, doc.Problem(manifest.Warning, "spec", "it has an "+strings.TrimPrefix(err.Error(), "strict decoding error: "), "check its spelling"))
	} else if err != nil {
		return doc.Problem(manifest.Error, "spec", err.Error(), "correct that value")
	}
	return nil
}

// warnOfUnknownFields checks the spec of one of Kubernetes' own workloads. Its pod template is checked when that is decoded.
func (r *reader) warnOfUnknownFields(doc manifest.Document) {
	typed, err := scheme.Scheme.New(doc.GroupVersionKind())
	if err != nil {
		return
	}
	spec := maps.Clone(fieldsOf(doc).at("spec").values)
	delete(spec, "template")
	if job := maps.Clone(fieldsOf(doc).at("spec.jobTemplate.spec").values); job != nil {
		delete(job, "template")
		spec["jobTemplate"] = object{"spec": job}
	}
	_ = r.decodeStrictly(doc, object{"spec": spec}, typed) // A wrong type matters only in the fields that are counted.
}

// decode returns the template as its pods would be admitted.
func (r *reader) decode(doc manifest.Document, from fields) (*corev1.PodTemplateSpec, error) {
	var template corev1.PodTemplateSpec
	values := object{"metadata": object{"labels": from.get("metadata.labels")}, "spec": from.get("spec")}
	if err := r.decodeStrictly(doc, values, &template); err != nil {
		return nil, err
	}
	template.Namespace = cmp.Or(doc.GetNamespace(), corev1.NamespaceDefault)
	podspec.ApplyLimitRanges(&template.Spec, template.Namespace, r.limitRanges)
	r.applyRuntimeClass(&template.Spec)
	if err := prepare(&template.Spec); err != nil {
		return nil, doc.Problem(manifest.Error, "spec", err.Error(), "correct the pod's template")
	}
	return &template, nil
}

func (r *reader) applyRuntimeClass(spec *corev1.PodSpec) {
	name := ptr.Deref(spec.RuntimeClassName, "")
	// A pod that has its overhead has been admitted.
	if name == "" || spec.Overhead != nil {
		return
	}
	i := slices.IndexFunc(r.runtimeClasses, func(class nodev1.RuntimeClass) bool { return class.Name == name })
	if i < 0 {
		r.note(runtimeClassNote, name)
		return
	}
	class := r.runtimeClasses[i]
	if class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling != nil {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, class.Scheduling.NodeSelector)
		spec.Tolerations = slices.Concat(spec.Tolerations, class.Scheduling.Tolerations)
	}
}
