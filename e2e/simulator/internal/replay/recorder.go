package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/controlplane"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

// recorder follows the trace's pods in the changes of the API. It asks the controller nothing. The API's lock guards it.
type recorder struct {
	workloads map[string]*workload
	// waits has an entry for each row that has begun to run, or has ended before that.
	waits    []time.Duration
	neverRan int
	moved    sets.Set[types.UID]
	outages  int
	lostWork time.Duration
	// replacements holds the NodeClaims that were launched in place of other nodes.
	replacements sets.Set[types.UID]
	// warnings holds, for each pod, why the controller has no node for it.
	warnings map[types.UID]*corev1.Event
	// lastObstacle is that of the last pod that ended with no node.
	lastObstacle string
}

// workload is a Deployment or a Job.
type workload struct {
	kind   trace.Kind
	wanted int
	// arrivals holds the start of each row that has no running pod yet, the oldest first.
	arrivals []time.Time
	// running leaves out the pods that were released from their ReplicaSet. ready includes them, because they still serve.
	running, ready int
}

func newRecorder() *recorder {
	return &recorder{
		workloads: map[string]*workload{}, moved: sets.New[types.UID](), replacements: sets.New[types.UID](), warnings: map[types.UID]*corev1.Event{},
	}
}

func (r *recorder) step(s step) {
	if s.isFirst {
		r.workloads[s.name] = &workload{kind: s.row.Kind}
	}
	r.scale(r.workloads[s.name], s.replicas)
}

// scale ends the wait of the newest rows first, as a ReplicaSet first removes the pods that do not run.
func (r *recorder) scale(w *workload, replicas int) {
	for ; w.wanted < replicas; w.wanted++ {
		w.arrivals = append(w.arrivals, time.Now())
	}
	for ; w.wanted > replicas; w.wanted-- {
		if last := len(w.arrivals) - 1; last >= 0 {
			r.waits = append(r.waits, time.Since(w.arrivals[last]))
			r.neverRan++
			w.arrivals = w.arrivals[:last]
		}
	}
	r.endWaits(w)
}

// endWaits counts a pod that starts as the replacement of a moved one, if there is any, and only then as a new row's.
func (r *recorder) endWaits(w *workload) {
	for len(w.arrivals) > max(0, w.wanted-w.running) {
		r.waits = append(r.waits, time.Since(w.arrivals[0]))
		w.arrivals = w.arrivals[1:]
	}
}

func (r *recorder) observe(change apiserver.Change) {
	switch object := change.After.(type) {
	case *karpv1.NodeClaim:
		if object.Annotations[v1alpha2.AnnotationReplaces] != "" {
			r.replacements.Insert(object.UID)
		}
	case *corev1.Event:
		if change.Actor == cluster.Controller && object.InvolvedObject.Kind == "Pod" {
			r.observeEvent(object)
		}
	case *corev1.Pod:
		before, _ := change.Before.(*corev1.Pod)
		if w := r.workloads[object.Labels["app"]]; w != nil && before != nil {
			r.observePod(w, change.Actor, before, object)
		}
	}
}

// observeEvent prefers the provider's own explanation to core's.
func (r *recorder) observeEvent(event *corev1.Event) {
	pod := event.InvolvedObject.UID
	switch earlier := r.warnings[pod]; {
	case event.Type != corev1.EventTypeWarning:
		delete(r.warnings, pod)
	case earlier == nil || event.Reason != events.FailedScheduling:
		r.warnings[pod] = event
	}
}

// obstacleOf replaces core's text, which lists every requirement.
func obstacleOf(pod *corev1.Pod, warning *corev1.Event) string {
	if warning.Reason != events.FailedScheduling {
		return warning.Message
	}
	requests := pod.Spec.Containers[0].Resources.Requests
	return fmt.Sprintf("No NodePool can launch a node for a row with cpu %d and memory %d; correct the row, or allow more plans",
		requests.Cpu().MilliValue(), requests.Memory().Value()>>20)
}

func (r *recorder) observePod(w *workload, actor apiserver.Actor, before, after *corev1.Pod) {
	w.running += count(isCounted(after)) - count(isCounted(before))
	w.ready += count(cluster.Serves(after)) - count(cluster.Serves(before))
	if after.Status.Phase == corev1.PodSucceeded {
		w.wanted = 0
	}
	r.endWaits(w)
	if warning := r.warnings[after.UID]; warning != nil && after.DeletionTimestamp != nil && after.Spec.NodeName == "" {
		r.lastObstacle = obstacleOf(after, warning)
	}
	r.observeMove(w, actor, before, after)
}

func (r *recorder) observeMove(w *workload, actor apiserver.Actor, before, after *corev1.Pod) {
	isMove := actor != controlplane.Workloads && actor != apiserver.GarbageCollector && actor != controlplane.Scheduler
	hasEnded := cluster.WasEnded(before, after)
	isReleased := hasOwner(before) && !hasOwner(after)
	if isReleased || hasEnded && isMove {
		r.moved.Insert(after.UID)
	}
	if hasEnded && isMove {
		r.noteHarm(w, before)
	}
}

func (r *recorder) noteHarm(w *workload, moved *corev1.Pod) {
	switch {
	case w.kind == trace.Job && testbed.Running(*moved):
		r.lostWork += time.Since(moved.Status.StartTime.Time)
	case w.kind == trace.Replica && cluster.Serves(moved) && w.ready == 0 && w.wanted > 0:
		r.outages++
	}
}

func isCounted(pod *corev1.Pod) bool {
	return cluster.IsAlive(pod) && testbed.Running(*pod) && hasOwner(pod)
}

func hasOwner(pod *corev1.Pod) bool { return metav1.GetControllerOfNoCopy(pod) != nil }

func count(isTrue bool) int {
	if isTrue {
		return 1
	}
	return 0
}

func (r *recorder) unfinishedJobs() (names []string) {
	for name, w := range r.workloads {
		if w.wanted > 0 {
			names = append(names, name)
		}
	}
	return names
}

// giveUp ends, as of that time, the wait of each job that has never run.
func (r *recorder) giveUp(at time.Time) {
	for _, w := range r.workloads {
		for _, arrival := range w.arrivals {
			r.waits = append(r.waits, at.Sub(arrival))
			r.neverRan++
		}
		w.arrivals = nil
	}
}

func (r *recorder) addTo(result *Result, work time.Duration) {
	result.Replacements = len(r.replacements)
	result.Evictions = len(r.moved)
	result.Outages = r.outages
	result.NeverRan = r.neverRan
	result.UnfinishedJobs = len(r.unfinishedJobs())
	result.Obstacle = r.lastObstacle
	if work > 0 {
		result.LostWorkShare = float64(r.lostWork) / float64(work)
	}
	if waits := slices.Sorted(slices.Values(r.waits)); len(waits) > 0 {
		result.WaitMeanSeconds = lo.MeanBy(waits, time.Duration.Seconds)
		result.WaitP95Seconds = waits[(len(waits)*95+99)/100-1].Seconds()
	}
}
