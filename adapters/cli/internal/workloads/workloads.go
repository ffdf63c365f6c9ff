// Package workloads finds the pods that some manifests would run, and says what it leaves out.
package workloads

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
)

// MaxPods is a few times what the largest UKS cluster holds.
const MaxPods = 50_000

const (
	podKind       = "Pod"
	daemonSetKind = "DaemonSet"
	leastMemory   = 1_000_000
)

// Workloads is what some manifests would run.
type Workloads struct {
	// Pods has the pods of each workload together.
	Pods []*corev1.Pod
	// Owners names each pod's workload.
	Owners map[types.UID]string
	// Objects holds the DaemonSets and Namespaces.
	Objects []client.Object
	// Warnings lists input that is not counted, or not as the user may expect.
	Warnings []manifest.Problem
	// Notes are assumptions that affect the price.
	Notes []string
}

// reader holds the documents by their role. Of two with one name, it keeps the last.
type reader struct {
	Workloads

	atMaximum        bool
	hasScaledObjects bool
	workloads        map[string]manifest.Document
	// templates holds the PodTemplates, and buffers the CapacityBuffers.
	templates, buffers map[string]manifest.Document
	uncounted          []manifest.Document
	autoscalers        map[string]autoscaler
	namespaces         map[string]map[string]string
	limitRanges        []corev1.LimitRange
	runtimeClasses     []nodev1.RuntimeClass
	// priorities holds the value of each PriorityClass.
	priorities map[string]int32
	// takenOver holds the Deployments that a Rollout scales to zero.
	takenOver sets.Set[string]
	// daemonSets holds the names of those that have been added.
	daemonSets sets.Set[string]
	// nodesByOwner is filled when it is first needed.
	nodesByOwner map[string]sets.Set[string]
	// notes holds the workloads that each note applies to.
	notes map[string]sets.Set[string]
}

func nameOf(kind, namespace, name string) string {
	return fmt.Sprintf("%s %s/%s", kind, cmp.Or(namespace, corev1.NamespaceDefault), name)
}

// Read returns an error with a manifest.Problem for each mistake. With atMaximum, autoscalers count at their maximum.
func Read(documents []manifest.Document, atMaximum bool) (*Workloads, error) {
	r := &reader{
		Workloads: Workloads{Owners: map[types.UID]string{}}, atMaximum: atMaximum, priorities: builtInPriorities(),
		workloads: map[string]manifest.Document{}, templates: map[string]manifest.Document{}, buffers: map[string]manifest.Document{},
		autoscalers: map[string]autoscaler{}, namespaces: map[string]map[string]string{}, takenOver: sets.New[string](), daemonSets: sets.New[string](), notes: map[string]sets.Set[string]{},
	}
	r.hasScaledObjects = slices.ContainsFunc(documents, func(doc manifest.Document) bool { return doc.GetKind() == "ScaledObject" })
	var problems []error
	for i, doc := range documents {
		problems = append(problems, r.classify(doc, cmp.Or(doc.GetName(), fmt.Sprint(doc.GetGenerateName(), i))))
	}
	problems = append(problems, r.reportUncounted())
	r.dropOperatorsWithWorkloads()
	for _, name := range slices.Sorted(maps.Keys(r.workloads)) {
		if doc := r.workloads[name]; !hasEnded(doc) && !r.isCountedByOwner(doc) && !r.takenOver.Has(name) {
			problems = append(problems, r.addWorkload(name, doc))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.buffers)) {
		problems = append(problems, r.addBuffer(name, r.buffers[name]))
	}
	r.addNamespaces()
	r.warnOfAutoscalers()
	r.writeNotes()
	return &r.Workloads, errors.Join(problems...)
}

func (r *reader) classify(doc manifest.Document, ownName string) error {
	name := nameOf(doc.GetKind(), doc.GetNamespace(), ownName)
	switch kind := doc.GroupVersionKind().GroupKind().String(); kind {
	case "Namespace":
		r.namespaces[ownName] = doc.GetLabels()
	case "PodTemplate":
		r.templates[name] = doc
	case "CapacityBuffer.autoscaling.x-k8s.io":
		r.buffers[name] = doc
	case "LimitRange":
		var limits corev1.LimitRange
		err := r.decodeStrictly(doc, doc.Object, &limits)
		limits.Namespace = cmp.Or(limits.Namespace, corev1.NamespaceDefault)
		r.limitRanges = append(r.limitRanges, limits)
		return err
	case "RuntimeClass.node.k8s.io":
		var class nodev1.RuntimeClass
		err := r.decodeStrictly(doc, doc.Object, &class)
		r.runtimeClasses = append(r.runtimeClasses, class)
		return err
	case "PriorityClass.scheduling.k8s.io":
		return r.addPriorityClass(doc)
	case "HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh":
		return r.addAutoscaler(doc)
	default:
		if ref := fieldsOf(doc).at("spec.workloadRef"); cmp.Or(ref.text("scaleDown"), "never") != "never" {
			r.takenOver.Insert(nameOf(ref.text("kind"), doc.GetNamespace(), ref.text("name")))
		}
		if kinds[kind] != nil || kind == podKind {
			r.workloads[name] = doc
		} else {
			r.uncounted = append(r.uncounted, doc)
		}
	}
	return nil
}

// reportUncounted gives only a note for an object that has made something in the input.
func (r *reader) reportUncounted() (err error) {
	owners := sets.New[string]()
	for _, doc := range r.workloads {
		for _, owner := range doc.GetOwnerReferences() {
			owners.Insert(nameOf(owner.Kind, doc.GetNamespace(), owner.Name))
		}
	}
	for _, doc := range r.uncounted {
		name := nameOf(doc.GetKind(), doc.GetNamespace(), doc.GetName())
		switch problem, found := checkUncounted(doc); {
		case problem.Severity == manifest.Error:
			err = cmp.Or[error](err, problem)
		case found && owners.Has(name):
			r.note(ownerNote, name)
		case found:
			r.Warnings = append(r.Warnings, problem)
		}
	}
	return err
}

func (r *reader) addWorkload(name string, doc manifest.Document) error {
	if doc.GetKind() == podKind {
		return r.addPod(name, doc)
	}
	podSets, err := r.podSetsOf(name, doc)
	if err != nil {
		return err
	}
	r.warnOfUnknownFields(doc)
	if doc.GetKind() == "CronJob" || doc.GetKind() == "Job" {
		r.note(alwaysOnNote, name)
	}
	for _, set := range podSets {
		template, err := r.decode(doc, set.template)
		if err != nil {
			return err
		}
		if doc.GetKind() == daemonSetKind {
			r.addDaemonSet(name, template)
		} else if err := r.addPods(name, doc, template, set.replicas*ptr.Deref(set.each, 1)); err != nil {
			return err
		}
	}
	return nil
}

// podSetsOf returns the sets with the replicas that are to be priced.
func (r *reader) podSetsOf(name string, doc manifest.Document) ([]podSet, error) {
	spec := fieldsOf(doc).at("spec")
	podSets := kinds[doc.GroupVersionKind().GroupKind().String()](spec)
	if *spec.invalid != "" {
		return nil, notACount(doc, *spec.invalid)
	}
	if ref := spec.at("workloadRef"); ref.values != nil && len(podSets) == 1 {
		target := nameOf(ref.text("kind"), doc.GetNamespace(), ref.text("name"))
		template, found := r.templateOf(target)
		if !found {
			r.warnOfMissing(doc, ref.path, target)
			return nil, nil
		}
		podSets[0].template = template
	}
	for i := range podSets {
		podSets[i].replicas = r.scale(name, podSets[i])
	}
	return podSets, nil
}

// templateOf returns the pod template of a PodTemplate or of a workload.
func (r *reader) templateOf(name string) (_ fields, found bool) {
	if doc, found := r.templates[name]; found {
		return fieldsOf(doc).at("template"), true
	}
	doc, found := r.workloads[name]
	return fieldsOf(doc).at("spec.template"), found
}

func notACount(doc manifest.Document, path string) manifest.Problem {
	return doc.Problem(manifest.Error, path, "it is not a whole number of 0 or more", "write it as one, without quotes")
}

func (r *reader) warnOfMissing(doc manifest.Document, path, target string) {
	r.Warnings = append(r.Warnings, doc.Problem(manifest.Warning, path, "its pods are not counted, because the input has no "+target, "pass that too"))
}

func (r *reader) addPods(owner string, doc manifest.Document, template *corev1.PodTemplateSpec, count int) error {
	if count > MaxPods-len(r.Pods) {
		return doc.Problem(manifest.Error, "spec.replicas", fmt.Sprintf("it brings the total above %d pods", MaxPods), "lower it")
	}
	// The pods of one owner get one warning.
	isFirstOfOwner := len(r.Pods) == 0 || r.Owners[r.Pods[len(r.Pods)-1].UID] != owner
	if count > 0 && isFirstOfOwner && !HasRequests(&template.Spec) {
		const message = "its pods request no CPU and no memory, so they are priced as if they used none"
		r.Warnings = append(r.Warnings, doc.Problem(manifest.Warning, "spec", message, "set their requests"))
	}
	if memory := new(resources.RequestsForSpec(&template.Spec)).Memory(); count > 0 && memory.Sign() > 0 && memory.CmpInt64(leastMemory) < 0 {
		r.Warnings = append(r.Warnings, doc.Problem(manifest.Warning, "spec", "its pods request "+memory.String()+" of memory, which is under 1 MB", "write the unit as Mi or Gi"))
	}
	for range count {
		uid := types.UID(fmt.Sprintf("%08d", len(r.Pods)))
		r.Owners[uid] = owner
		// The pods share their template's parts, which core copies before it changes any.
		r.Pods = append(r.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: string(uid), UID: uid, Labels: template.Labels}, Spec: template.Spec,
		})
	}
	return nil
}

// HasRequests reports whether the pod requests any CPU or memory, besides its overhead.
func HasRequests(spec *corev1.PodSpec) bool {
	requests := resources.Subtract(resources.RequestsForSpec(spec), spec.Overhead)
	return requests.Cpu().Sign() > 0 || requests.Memory().Sign() > 0
}

func (r *reader) addDaemonSet(name string, template *corev1.PodTemplateSpec) {
	r.daemonSets.Insert(name)
	r.Objects = append(r.Objects, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: fmt.Sprint("daemon-", len(r.Objects))}, Spec: appsv1.DaemonSetSpec{Template: *template},
	})
}

func (r *reader) addNamespaces() {
	for _, pod := range r.Pods {
		if _, given := r.namespaces[pod.Namespace]; !given {
			r.namespaces[pod.Namespace] = nil
		}
	}
	for name, labels := range r.namespaces {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, name)
		r.Objects = append(r.Objects, namespace)
	}
}
