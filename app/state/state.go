// Package state carries the controller's protective state over a restart or a change of leader.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Key names a part of the state. Keys are a stored format.
type Key string

// The parts of the state.
const (
	LedgerKey          Key = "ledger"
	WastedPurchasesKey Key = "wasted-purchases"
	NodeClassPausesKey Key = "nodeclass-pauses"
	OutageKey          Key = "outage"
	OrphansKey         Key = "orphans"
	TeardownTimesKey   Key = "teardown-times"
	HistoryKey         Key = "history"
	LostPodsKey        Key = "lost-pods"
	LoadsKey           Key = "loads"
)

// Part is some state. It must be safe for concurrent use.
type Part interface {
	json.Marshaler
	json.Unmarshaler
}

// ErrDamaged means that a stored part could not be read, and so starts empty.
var ErrDamaged = errors.New("it is damaged, and starts empty")

// rewriteInterval is how soon a state that someone has deleted is stored again, if nothing changes.
const rewriteInterval = 30 * time.Second

// Persister restores and saves the parts. It is safe for concurrent use.
type Persister struct {
	store ports.State
	parts map[Key]Part

	// turn keeps writes in order. Unlike with a mutex, a caller stops waiting when its context ends.
	turn    *semaphore.Weighted
	saved   map[string]string
	savedAt time.Time
}

func NewPersister(store ports.State) *Persister {
	return &Persister{store: store, parts: map[Key]Part{}, turn: semaphore.NewWeighted(1)}
}

// Add adds a part. Call it before any other method.
func (p *Persister) Add(key Key, part Part) { p.parts[key] = part }

// Restore reads every part that has been stored. If it fails with ErrDamaged, all other parts have been restored.
func (p *Persister) Restore(ctx context.Context) error {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turn.Release(1)
	stored, err := p.store.Load(ctx)
	if err != nil {
		return err
	}
	p.saved = stored
	p.savedAt = time.Now()
	var errs []error
	for key, part := range p.parts {
		text, found := stored[string(key)]
		if !found {
			continue
		}
		if err := json.Unmarshal([]byte(text), part); err != nil {
			errs = append(errs, fmt.Errorf("reading the stored %s: %w (%w)", key, ErrDamaged, err))
		}
	}
	return errors.Join(errs...)
}

// Save writes the parts if any has changed, or if the last write is old. Callers that wait at the same time share one write.
func (p *Persister) Save(ctx context.Context) error {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turn.Release(1)
	current := map[string]string{}
	for key, part := range p.parts {
		text, err := part.MarshalJSON()
		if err != nil {
			return fmt.Errorf("encoding the %s: %w", key, err)
		}
		current[string(key)] = string(text)
	}
	if maps.Equal(current, p.saved) && time.Since(p.savedAt) < rewriteInterval {
		return nil
	}
	if err := p.store.Save(ctx, current); err != nil {
		return err
	}
	p.saved = current
	p.savedAt = time.Now()
	return nil
}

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

// Set replaces the value.
func (g *Guarded[T]) Set(value T) {
	g.Lock()
	defer g.Unlock()
	g.Value = value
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
