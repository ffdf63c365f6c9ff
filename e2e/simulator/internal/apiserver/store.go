// Package apiserver is a Kubernetes API in memory. Clients reach it through an http.RoundTripper, so their
// informers, conflicts and stale reads are real. It has no validation, no authorization and no webhooks.
package apiserver

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// eventTTL is kube-apiserver's default.
const eventTTL = time.Hour

// Actor names who has made a change.
type Actor string

// GarbageCollector deletes the objects whose owner is gone, and old events.
const GarbageCollector Actor = "garbage-collector"

// Change is one write. Before is nil for a creation, and After for a removal.
type Change struct {
	Actor         Actor
	Before, After client.Object
}

// Server holds the objects. A stored object is replaced and never changed, so readers may keep it.
type Server struct {
	mapper     *meta.DefaultRESTMapper
	byType     map[reflect.Type]*kind
	byResource map[schema.GroupVersionResource]*kind

	mu      sync.Mutex
	version int
	// existing holds the UID of each object.
	existing sets.Set[types.UID]
	// dependents holds the objects of each owner, by their UIDs.
	dependents map[types.UID]map[types.UID]client.Object
	// lastApplied holds the body of the last server-side apply of each object.
	lastApplied map[types.UID][]byte
	observers   []func(Change)
}

// New returns a Server with no objects.
func New() *Server {
	s := &Server{
		mapper: meta.NewDefaultRESTMapper(scheme.Scheme.PrioritizedVersionsAllGroups()),
		byType: map[reflect.Type]*kind{}, byResource: map[schema.GroupVersionResource]*kind{},
		existing: sets.New[types.UID](), dependents: map[types.UID]map[types.UID]client.Object{}, lastApplied: map[types.UID][]byte{},
	}
	s.addKinds()
	return s
}

// Now has the precision of a stored time.
func Now() metav1.Time { return metav1.Now().Rfc3339Copy() }

func (s *Server) kindOf(object client.Object) *kind { return s.byType[reflect.TypeOf(object)] }

// current returns the stored version of an object, or nil if that object is gone.
func (s *Server) current(object client.Object) client.Object {
	stored := s.kindOf(object).objects[client.ObjectKeyFromObject(object)]
	if stored == nil || stored.GetUID() != object.GetUID() {
		return nil
	}
	return stored
}

func (s *Server) create(actor Actor, object client.Object) error {
	k := s.kindOf(object)
	if object.GetName() == "" {
		object.SetName(names.SimpleNameGenerator.GenerateName(object.GetGenerateName()))
	}
	if k.objects[client.ObjectKeyFromObject(object)] != nil {
		return apierrors.NewAlreadyExists(k.resource, object.GetName())
	}
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(Now())
	object.SetGeneration(1)
	if err := s.admit(object); err != nil {
		return apierrors.NewForbidden(k.resource, object.GetName(), err)
	}
	s.existing.Insert(object.GetUID())
	s.commit(Change{actor, nil, object})
	if _, isEvent := object.(*corev1.Event); isEvent {
		time.AfterFunc(eventTTL, func() { s.Delete(GarbageCollector, object) })
	}
	return nil
}

// merge returns what an update would store. One of a subresource changes the status, and any other changes the rest.
func (s *Server) merge(stored, sent client.Object, isSubresource bool) (client.Object, error) {
	if version := sent.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
		return nil, s.conflict(stored, "the object has been modified; please apply your changes to the latest version and try again")
	}
	if isSubresource {
		merged := copyOf(stored)
		fieldOf(merged, "Status").Set(fieldOf(sent, "Status"))
		// Built-in kinds accept annotations here, and the Deployment controller relies on that.
		if s.kindOf(stored).crd == nil {
			merged.SetAnnotations(sent.GetAnnotations())
		}
		return merged, nil
	}
	if status := fieldOf(sent, "Status"); status.IsValid() {
		status.Set(fieldOf(stored, "Status"))
	}
	sent.SetNamespace(stored.GetNamespace())
	sent.SetUID(stored.GetUID())
	sent.SetCreationTimestamp(stored.GetCreationTimestamp())
	sent.SetDeletionTimestamp(stored.GetDeletionTimestamp())
	sent.SetDeletionGracePeriodSeconds(stored.GetDeletionGracePeriodSeconds())
	sent.SetGeneration(stored.GetGeneration())
	return sent, nil
}

func (s *Server) conflict(object client.Object, reason string) error {
	return apierrors.NewConflict(s.kindOf(object).resource, object.GetName(), errors.New(reason))
}

// replace stores next. It removes an object whose deletion waits for nothing more.
func (s *Server) replace(actor Actor, stored, next client.Object) {
	next.SetResourceVersion(stored.GetResourceVersion())
	next.GetObjectKind().SetGroupVersionKind(s.kindOf(stored).gvk)
	spec := fieldOf(next, "Spec")
	switch {
	case spec.IsValid() && !equality.Semantic.DeepEqual(spec.Addr().Interface(), fieldOf(stored, "Spec").Addr().Interface()):
		next.SetGeneration(stored.GetGeneration() + 1)
	case equality.Semantic.DeepEqual(stored, next):
		// An event for it would make controllers trigger each other for ever.
		return
	}
	s.commit(Change{actor, stored, next})
	if grace := next.GetDeletionGracePeriodSeconds(); grace != nil && *grace == 0 && len(next.GetFinalizers()) == 0 {
		s.existing.Delete(next.GetUID())
		delete(s.lastApplied, next.GetUID())
		s.commit(Change{actor, next, nil})
		s.collectDependents(next)
	}
}

func (s *Server) commit(change Change) {
	s.version++
	var k *kind
	if before := change.Before; before != nil {
		k = s.kindOf(before)
		delete(k.objects, client.ObjectKeyFromObject(before))
		s.forgetOwners(before)
	}
	if after := change.After; after != nil {
		k = s.kindOf(after)
		after.SetResourceVersion(strconv.Itoa(s.version))
		after.GetObjectKind().SetGroupVersionKind(k.gvk)
		k.objects[client.ObjectKeyFromObject(after)] = after
		s.noteOwners(after)
	}
	k.changedAt = s.version
	k.notify(change)
	for _, observe := range s.observers {
		observe(change)
	}
}

// sorted returns the objects that match, in the order of their keys.
func (k *kind) sorted(matches func(client.Object) bool) (found []client.Object) {
	for _, object := range k.objects {
		if matches(object) {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, compareKeys)
	return found
}

func copyOf[T client.Object](object T) T { return object.DeepCopyObject().(T) }

func fieldOf(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}
