package state

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// History is a part of the state. It is safe for concurrent use.
type History struct{ Guarded[stored] }

// stored is the stored format.
type stored struct {
	Since time.Time        `json:"since"`
	Moves protection.Moves `json:"moves,omitempty"`
}

// NewHistory returns a History that begins now, unless an earlier one is restored.
func NewHistory(now time.Time) *History {
	return &History{Guarded[stored]{Value: stored{Since: now.UTC().Truncate(time.Second)}}}
}

// Since is when the History began.
func (h *History) Since() time.Time { return h.Get().Since }

// Moves returns the recent moves.
func (h *History) Moves() protection.Moves { return h.Get().Moves }

// Add records a move.
func (h *History) Add(move protection.Move) {
	h.Lock()
	defer h.Unlock()
	h.Value.Moves = h.Value.Moves.With(move)
}
