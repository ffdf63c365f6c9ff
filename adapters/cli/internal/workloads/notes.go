package workloads

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// Each note is followed by the objects that it applies to.
const (
	alwaysOnNote      = "Jobs and CronJobs are priced as if they always ran"
	autoscalerNote    = "Autoscaled workloads are priced at their present or least size, and --max-replicas prices the largest"
	bufferNote        = "The pods of CapacityBuffers are counted, which needs the controller's feature gate CapacityBuffer"
	daemonSetPodsNote = "A pod does not show its DaemonSet's node affinity, so these may be counted on too many nodes unless you pass the DaemonSets"
	limitRangeNote    = "LimitRanges have no effect in a namespace that has no pod in the input"
	ownerNote         = "These count only by those of their pods and workloads that are in the input"
	priorityClassNote = "PriorityClasses that are not in the input count as 0, which matters only at a limit"
	runtimeClassNote  = "RuntimeClasses that are not in the input add no overhead"

	missingDaemonSetsNote = "UKS's own DaemonSets are not in the input, so nodes have less room than is assumed. Add the output of `kubectl get daemonsets -A -o yaml`."
)

func (r *reader) note(text, subject string) { addTo(r.notes, text, subject) }

func (r *reader) writeNotes() {
	used := sets.New[string]()
	for _, doc := range r.workloads {
		used.Insert(cmp.Or(doc.GetNamespace(), corev1.NamespaceDefault))
	}
	for _, limits := range r.limitRanges {
		if !used.Has(limits.Namespace) {
			r.note(limitRangeNote, limits.Namespace)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(r.notes)) {
		r.Notes = append(r.Notes, text+": "+advice.Truncate(sets.List(r.notes[text]), 5)+".")
	}
	if !r.daemonSets.Has(nameOf(daemonSetKind, metav1.NamespaceSystem, "cilium")) {
		r.Notes = append(r.Notes, missingDaemonSetsNote)
	}
}
