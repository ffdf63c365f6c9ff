package nodepool

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

const (
	ownAnnotations      = "metadata.annotations."
	templateAnnotations = "spec.template.metadata.annotations."
	templateLabels      = "spec.template.metadata.labels."
	// typoEdits is the most edits between a key and its misspelling.
	typoEdits = 3
)

var (
	switches = []string{v1alpha2.AnnotationPaidHour, v1alpha2.AnnotationPackForPrice, v1alpha2.AnnotationRebalance, v1alpha2.AnnotationProtectWorkloads}
	settings = append([]string{v1alpha2.AnnotationSpendLimit}, switches...)
	// formerDoNotDisrupt are the keys that older versions of Karpenter read.
	formerDoNotDisrupt = []string{"karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate"}
	foreignDomain      = regexp.MustCompile(`(^|\.)(k8s\.aws|aws\.com|amazonaws\.com|eksctl\.io|azure\.com|cloud\.google\.com|gke\.io|k8s\.gcp|cluster-autoscaler\.kubernetes\.io)$`)
)

// intendedSetting returns the annotation of ours that the key is, or is a misspelling of.
func intendedSetting(key string) (setting string, found bool) {
	domain, name, _ := strings.Cut(key, "/")
	if !strings.Contains(key, "/") || strings.Contains(domain, "karpenter") || strings.Contains(domain, "upcloud") {
		key = v1alpha2.Group + "/" + cmp.Or(name, domain)
	}
	setting, edits := spelling.Nearest(key, settings)
	return setting, edits <= typoEdits
}

func checkAnnotations(pool *karpv1.NodePool) (problems []advice.Problem) {
	for _, key := range slices.Sorted(maps.Keys(pool.Annotations)) {
		if problem, found := checkAnnotation(key, pool.Annotations[key]); found {
			problem.Field = ownAnnotations + key
			problems = append(problems, problem)
		}
	}
	template := pool.Spec.Template
	for _, key := range slices.Sorted(maps.Keys(template.Annotations)) {
		_, edits := spelling.Nearest(key, []string{karpv1.DoNotDisruptAnnotationKey})
		switch {
		case key == karpv1.DoNotDisruptAnnotationKey && template.Annotations[key] != "true" && template.Annotations[key] != "false":
			problems = append(problems, advice.Problem{Field: templateAnnotations + key, Cause: "the value is not understood, so nodes may be disrupted", Fix: `write "true"`})
		case key != karpv1.DoNotDisruptAnnotationKey && (edits <= typoEdits || slices.Contains(formerDoNotDisrupt, key)):
			problems = append(problems, advice.Problem{Field: templateAnnotations + key, Cause: "nothing reads it", Fix: "did you mean " + karpv1.DoNotDisruptAnnotationKey + "?"})
		}
	}
	return slices.Concat(problems, misplaced(templateAnnotations, template.Annotations), misplaced("metadata.labels.", pool.Labels))
}

func checkAnnotation(key, value string) (_ advice.Problem, found bool) {
	switch setting, isOurs := intendedSetting(key); {
	case slices.Contains(switches, key) && value != "true" && value != "false":
		return advice.Problem{Cause: fmt.Sprintf("the value %.40q is not understood", value), Fix: `write "true" or "false"`}, true
	case key == setting:
		return advice.Problem{}, false
	case isOurs:
		return advice.Problem{Cause: "nothing reads it", Fix: "did you mean " + setting + "?"}, true
	case strings.HasPrefix(key, v1alpha2.Group+"/"):
		return advice.Problem{Cause: "nothing reads it", Fix: "use one of " + strings.Join(settings, ", ")}, true
	case key == karpv1.DoNotDisruptAnnotationKey || key == v1alpha2.AnnotationScaleDownDisabled:
		return advice.Problem{Cause: "it has no effect on a NodePool", Fix: "move it to spec.template.metadata.annotations"}, true
	}
	return advice.Problem{}, false
}

// ClassWarnings finds the annotations of a NodePool that have been put on a NodeClass.
func ClassWarnings(class *v1alpha2.UpCloudNodeClass) []advice.Problem {
	return slices.Concat(misplaced(ownAnnotations, class.Annotations), foreign("spec.labels.", maps.Keys(class.Spec.Labels)))
}

func misplaced(path string, entries map[string]string) (problems []advice.Problem) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if setting, isOurs := intendedSetting(key); isOurs && strings.Contains(key, "/") {
			problems = append(problems, advice.Problem{Field: path + key, Cause: "it has no effect here", Fix: "put " + setting + " in the NodePool's metadata.annotations"})
		}
	}
	return problems
}

func isForeign(key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	isOurs := domain == v1alpha2.Group || domain == apis.Group || key == v1alpha2.AnnotationScaleDownDisabled
	return hasDomain && !isOurs && (foreignDomain.MatchString(domain) || strings.HasPrefix(domain, "karpenter."))
}

func foreign(path string, keys iter.Seq[string]) (problems []advice.Problem) {
	for _, key := range slices.Sorted(keys) {
		if _, isMisspelt := intendedSetting(key); isForeign(key) && !isMisspelt {
			problems = append(problems, advice.Problem{Field: path + key, Cause: "it is another provider's key, and means nothing on UpCloud", Fix: "remove it"})
		}
	}
	return problems
}

func checkForeignKeys(pool *karpv1.NodePool) (problems []advice.Problem) {
	template := pool.Spec.Template
	for i, r := range template.Spec.Requirements {
		known := karpv1.WellKnownLabels.UnsortedList()
		_, isAlias := karpv1.NormalizedLabels[r.Key]
		switch best, edits := spelling.Nearest(r.Key, known); {
		case isAlias || best == r.Key:
		case isForeign(r.Key):
			problems = append(problems, advice.Problem{Field: requirementPath(i) + ".key", Cause: fmt.Sprintf("%q is another provider's label, which selects nothing here", r.Key), Fix: OwnLabelFor(r.Key)})
		case edits < typoEdits:
			problems = append(problems, advice.Problem{Field: requirementPath(i) + ".key", Cause: fmt.Sprintf("%q is a custom label, which selects nothing", r.Key), Fix: "did you mean " + best + "?"})
		}
	}
	for i, taint := range template.Spec.StartupTaints {
		if isForeign(taint.Key) {
			problems = append(problems, advice.Problem{
				Field: fmt.Sprintf("%s.startupTaints[%d]", templateSpec, i), Cause: fmt.Sprintf("%q is another provider's taint, which nothing removes here, so no pod would start", taint.Key), Fix: "remove it",
			})
		}
	}
	return slices.Concat(problems,
		foreign(ownAnnotations, maps.Keys(pool.Annotations)), foreign(templateAnnotations, maps.Keys(template.Annotations)), foreign(templateLabels, maps.Keys(template.Labels)))
}

// ownLabels holds our label for the names of other providers' labels.
var ownLabels = map[string]string{
	"instance-category": v1alpha2.LabelFamily, "instance-family": v1alpha2.LabelFamily, "sku-family": v1alpha2.LabelFamily,
	"instance-cpu": v1alpha2.LabelCPU, "instance-size": v1alpha2.LabelCPU, "sku-cpu": v1alpha2.LabelCPU,
	"instance-memory": v1alpha2.LabelMemory, "sku-memory": v1alpha2.LabelMemory,
	"instance-gpu-count": v1alpha2.LabelGPUCount, "sku-gpu-count": v1alpha2.LabelGPUCount,
	"instance-gpu-name": v1alpha2.LabelGPUModel, "sku-gpu-name": v1alpha2.LabelGPUModel,
	"instance-local-nvme": v1alpha2.LabelStorageSize, "capacityType": karpv1.CapacityTypeLabelKey, "zone": corev1.LabelTopologyZone,
}

// OwnLabelFor says what to use in place of another provider's label.
func OwnLabelFor(key string) (fix string) {
	if own, found := ownLabels[path.Base(key)]; found {
		return "use " + own
	}
	return "remove it, because UpCloud's plans have nothing like it"
}
