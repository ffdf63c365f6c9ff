package apiserver

import (
	"cmp"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Observe calls observer for each later change, in order and before any client sees it. It must not call the Server, or sleep.
func (s *Server) Observe(observer func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers = append(s.observers, observer)
}

// Locked runs work while no observer runs, so that it can read what they have recorded.
func (s *Server) Locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}

// Get returns the stored object, or nil. It must not be changed.
func Get[T client.Object](s *Server, namespace, name string) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	object, _ := s.byType[reflect.TypeFor[T]()].objects[client.ObjectKey{Namespace: namespace, Name: name}].(T)
	return object
}

// List returns the stored objects of a kind. They must not be changed.
func List[T client.Object](s *Server) (all []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range s.byType[reflect.TypeFor[T]()].sorted(func(client.Object) bool { return true }) {
		all = append(all, object.(T))
	}
	return all
}

// Edit changes the current version of an object, unless that object is gone.
func Edit[T client.Object](s *Server, actor Actor, object T, edit func(T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored, exists := s.current(object).(T); exists {
		next := copyOf(stored)
		edit(next)
		s.replace(actor, stored, next)
	}
}

// Delete deletes an object with its own grace period, unless that object is gone.
func (s *Server) Delete(actor Actor, object client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored := s.current(object); stored != nil {
		s.delete(actor, stored, nil)
	}
}

func compareKeys(a, b client.Object) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}
