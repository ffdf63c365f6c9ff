package protection

import (
	"slices"
	"time"
)

const (
	// maxMoves bounds the stored state.
	maxMoves = 1000
	// recreationTime is what a workload may take to create a pod, once the one that it replaces has stopped.
	recreationTime = 30 * time.Second
)

// Move is a time in which a workload's new pods replace moved ones. It is stored, so its JSON never changes.
type Move struct {
	Workload string    `json:"workload"`
	From     time.Time `json:"from"`
	Until    time.Time `json:"until"`
	// StaySeconds is how long each of those pods is not moved for price.
	StaySeconds int64 `json:"staySeconds"`
}

// NewMove is for a pod that is moved now, and may take stopsIn to stop.
func NewMove(workload *Workload, stopsIn, stay time.Duration, now time.Time) Move {
	now = now.UTC().Truncate(time.Second)
	return Move{Workload: workload.ID, From: now.Add(-clockSkew), Until: now.Add(stopsIn + recreationTime), StaySeconds: int64(stay.Seconds())}
}

func (m Move) stay() time.Duration { return time.Duration(m.StaySeconds) * time.Second }

// Moves is the recent moves, oldest first.
type Moves []Move

// With adds the latest move, and drops those that no longer keep a pod.
func (m Moves) With(latest Move) Moves {
	var kept Moves
	for _, move := range m {
		overlaps := move.Workload == latest.Workload && !move.Until.Before(latest.From)
		if overlaps {
			latest.From = slices.MinFunc([]time.Time{move.From, latest.From}, time.Time.Compare)
			latest.Until = slices.MaxFunc([]time.Time{move.Until, latest.Until}, time.Time.Compare)
		} else if move.Until.Add(move.stay()).After(latest.From) {
			kept = append(kept, move)
		}
	}
	kept = append(kept, latest)
	return kept[max(0, len(kept)-maxMoves):]
}

// Keep sets StaysUntil on each pod that replaces a moved one. The workloads are keyed by their ID.
func (m Moves) Keep(workloads map[string]*Workload) {
	for _, move := range m {
		workload := workloads[move.Workload]
		if workload == nil {
			continue
		}
		for _, pod := range workload.Pods {
			if !pod.Created.Before(move.From) && !pod.Created.After(move.Until) {
				pod.StaysUntil = pod.Created.Add(move.stay())
			}
		}
	}
}
