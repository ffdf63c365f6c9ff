package workloads

import (
	"cmp"
	"errors"
	"fmt"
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
	r.applyPriorityClass(&template.Spec)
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

// prepare applies the API server's defaults and checks to the fields that affect scheduling. It also
// drops what ties a pod to one cluster: its node, and its volume claims.
func prepare(spec *corev1.PodSpec) (err error) {
	if len(spec.Containers) == 0 {
		return errors.New("the pod has no containers")
	}
	spec.NodeName = ""
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	containerRequests := corev1.ResourceList{}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			err = cmp.Or(err, defaultRequests(&c.Resources, nil))
			maps.Copy(containerRequests, c.Resources.Requests)
			for j := range c.Ports {
				c.Ports[j].Protocol = cmp.Or(c.Ports[j].Protocol, corev1.ProtocolTCP)
				if spec.HostNetwork {
					c.Ports[j].HostPort = c.Ports[j].ContainerPort
				}
			}
		}
	}
	if spec.Resources != nil {
		err = cmp.Or(err, defaultRequests(spec.Resources, containerRequests))
	}
	return cmp.Or(err, checkAmounts(spec.Overhead), checkBounds(spec.Affinity))
}

// defaultRequests sets a missing request to its limit, unless the pod's containers request that resource.
func defaultRequests(own *corev1.ResourceRequirements, containerRequests corev1.ResourceList) error {
	requests := corev1.ResourceList{}
	for name, limit := range own.Limits {
		if _, requested := containerRequests[name]; !requested {
			requests[name] = limit
		}
	}
	maps.Copy(requests, own.Requests)
	own.Requests = requests
	return checkAmounts(requests)
}

// maxAmount is more than any server has of a resource. In thousandths, and times the pods of a node, it still fits in an int64.
const maxAmount = 1 << 43

func checkAmounts(requests corev1.ResourceList) error {
	for name, amount := range requests {
		if amount.Sign() < 0 {
			return fmt.Errorf("the pod requests a negative amount of %s", name)
		}
		if amount.CmpInt64(maxAmount) > 0 {
			return fmt.Errorf("the pod requests over 8Ti of %s", name)
		}
	}
	return nil
}

// checkBounds rejects, as the API server does, a comparison that would make core's scheduler panic.
func checkBounds(affinity *corev1.Affinity) error {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	terms := slices.Clone(podspec.NodeTerms(corev1.PodSpec{Affinity: affinity}))
	for _, preferred := range affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.Preference)
	}
	for _, term := range terms {
		for _, r := range term.MatchExpressions {
			if slices.Contains([]corev1.NodeSelectorOperator{"Gt", "Lt", "Gte", "Lte"}, r.Operator) && len(r.Values) != 1 {
				return fmt.Errorf("the node affinity's %s on %s needs exactly one value", r.Operator, r.Key)
			}
		}
	}
	return nil
}
