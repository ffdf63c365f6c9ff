package state

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// History is a part of the state. It is safe for concurrent use.
type History struct {
	mu     sync.Mutex
	stored stored
}

// stored is the stored format.
type stored struct {
	Since time.Time        `json:"since"`
	Moves protection.Moves `json:"moves,omitempty"`
}

// NewHistory returns a History that begins now, unless an earlier one is restored.
func NewHistory(now time.Time) *History {
	return &History{stored: stored{Since: now.UTC().Truncate(time.Second)}}
}

// Since is when the History began.
func (h *History) Since() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stored.Since
}

// Moves returns the recent moves.
func (h *History) Moves() protection.Moves {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stored.Moves
}

// Add records a move.
func (h *History) Add(move protection.Move) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stored.Moves = h.stored.Moves.With(move)
}

// MarshalJSON returns the stored format.
func (h *History) MarshalJSON() ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return json.Marshal(h.stored)
}

// UnmarshalJSON reads the stored format.
func (h *History) UnmarshalJSON(text []byte) error {
	restored := stored{Since: h.Since()}
	if err := json.Unmarshal(text, &restored); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stored = restored
	return nil
}
