package state

import (
	"encoding/json"
	"sync"
)

// Guarded is a value with its lock. A type that embeds it is a Part, whose stored format is the value's JSON.
type Guarded[T any] struct {
	sync.Mutex
	Value T
}

// Get returns a shallow copy of the value.
func (g *Guarded[T]) Get() T {
	g.Lock()
	defer g.Unlock()
	return g.Value
}

// MarshalJSON returns the stored format.
func (g *Guarded[T]) MarshalJSON() ([]byte, error) {
	g.Lock()
	defer g.Unlock()
	return json.Marshal(g.Value)
}

// UnmarshalJSON reads the stored format over the initial value.
func (g *Guarded[T]) UnmarshalJSON(text []byte) error {
	// A trial comes first: damaged text would change part of the value, and null would leave a nil map.
	var trial *T
	if err := json.Unmarshal(text, &trial); err != nil || trial == nil {
		return err
	}
	g.Lock()
	defer g.Unlock()
	return json.Unmarshal(text, &g.Value)
}
