package apiserver

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *Server) checkPreconditions(stored client.Object, options *metav1.DeleteOptions) error {
	wanted := cmp.Or(options.Preconditions, &metav1.Preconditions{})
	if wanted.UID != nil && *wanted.UID != stored.GetUID() {
		return s.conflict(stored, "the UID in the precondition does not match")
	}
	if wanted.ResourceVersion != nil && *wanted.ResourceVersion != stored.GetResourceVersion() {
		return s.conflict(stored, "the resource version in the precondition does not match")
	}
	return nil
}

func (s *Server) delete(actor Actor, stored client.Object, grace *int64) {
	s.replace(actor, stored, markedDeleted(stored, grace))
}

// markedDeleted returns a copy with a deletion timestamp. A later deletion can only shorten the grace period.
func markedDeleted(stored client.Object, grace *int64) client.Object {
	var seconds int64
	if pod, isPod := stored.(*corev1.Pod); isPod && pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod) {
		seconds = *cmp.Or(grace, pod.Spec.TerminationGracePeriodSeconds)
	}
	next := copyOf(stored)
	began := Now().Time
	if earlier := stored.GetDeletionGracePeriodSeconds(); earlier != nil {
		began = stored.GetDeletionTimestamp().Add(-time.Duration(*earlier) * time.Second)
		seconds = min(seconds, *earlier)
	} else {
		next.SetGeneration(stored.GetGeneration() + 1)
	}
	next.SetDeletionTimestamp(&metav1.Time{Time: began.Add(time.Duration(seconds) * time.Second)})
	next.SetDeletionGracePeriodSeconds(&seconds)
	return next
}

// collectDependents is Kubernetes' garbage collector, for deletion in the background. That one needs discovery.
func (s *Server) collectDependents(owner client.Object) {
	for _, dependent := range slices.SortedFunc(maps.Values(s.dependents[owner.GetUID()]), compareKeys) {
		if stored := s.current(dependent); stored != nil {
			s.delete(GarbageCollector, stored, nil)
		}
	}
}

// noteOwners also collects an object whose owner is already gone. A controller creates one when its cache lags.
func (s *Server) noteOwners(object client.Object) {
	for _, owner := range object.GetOwnerReferences() {
		if !s.existing.Has(owner.UID) && object.GetDeletionTimestamp() == nil {
			go s.Delete(GarbageCollector, object)
		}
		if s.dependents[owner.UID] == nil {
			s.dependents[owner.UID] = map[types.UID]client.Object{}
		}
		s.dependents[owner.UID][object.GetUID()] = object
	}
}

func (s *Server) forgetOwners(object client.Object) {
	for _, owner := range object.GetOwnerReferences() {
		delete(s.dependents[owner.UID], object.GetUID())
		if len(s.dependents[owner.UID]) == 0 {
			delete(s.dependents, owner.UID)
		}
	}
}
