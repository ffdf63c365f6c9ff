package load

import (
	"math"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

const (
	// changingBatches is how many batches in a period make a load one that changes.
	changingBatches = 3
	// slightShare is how much of its requests a load may come and go by, and still be steady.
	slightShare = 0.05
	// peakPeriods is how long room is kept for a peak.
	peakPeriods = 0.5
	// swingFactor is how much further than in the last period the load is thought able to move in the next.
	swingFactor = 2
)

// Recent is what a History says at one moment.
type Recent struct {
	// Latest holds the pods that arrived last.
	Latest []Pod
	// Batches and Pods count the arrivals of the last period. They leave out the batch that is being planned.
	Batches, Pods int
	// LargestBatch is the most pods of one of those batches.
	LargestBatch int
	// Present is what the NodePool's pods request now.
	Present offer.Size
	// BelowHigh and AboveLow are how far the present requests are from the highest and the lowest of the last period.
	BelowHigh, AboveLow offer.Size
	// BelowPeak is BelowHigh for the time for which room is kept.
	BelowPeak offer.Size
	// QuietPeriods is the time since a pod last arrived. It is infinite if none is known to have.
	QuietPeriods float64
}

// At returns what the History says now.
func (h History) At(period billing.Period, now time.Time) Recent {
	recent := Recent{Latest: h.Latest, Present: h.Present, QuietPeriods: math.Inf(1)}
	if len(h.Batches) > 0 {
		recent.QuietPeriods = period.Count(now.Sub(h.lastArrival()))
	}
	for _, batch := range h.Batches {
		if age := now.Sub(batch.At); age >= batchLength(period) && age <= time.Duration(period) {
			recent.Batches++
			recent.Pods += batch.Pods
			recent.LargestBatch = max(recent.LargestBatch, batch.Pods)
		}
	}
	for _, r := range h.Ranges {
		age := period.Count(now.Sub(r.Until))
		if age < 1 {
			recent.BelowHigh = recent.BelowHigh.Max(r.High.Minus(h.Present))
			recent.AboveLow = recent.AboveLow.Max(h.Present.Minus(r.Low))
		}
		if age < peakPeriods {
			recent.BelowPeak = recent.BelowPeak.Max(r.High.Minus(h.Present))
		}
	}
	return recent
}

// IsChanging reports whether pods keep arriving, and change what the NodePool needs.
func (r Recent) IsChanging() bool { return r.Batches >= changingBatches && !r.variesSlightly() }

// IsSteady reports whether the last period had no arrival, or only some that hardly matter, such as those of a small CronJob.
func (r Recent) IsSteady() bool { return r.QuietPeriods >= 1 || r.variesSlightly() }

func (r Recent) variesSlightly() bool {
	varied := r.BelowHigh.Plus(r.AboveLow)
	slight := r.Present.Times(slightShare)
	return varied.MilliCPU < slight.MilliCPU && varied.MemoryBytes <= slight.MemoryBytes
}

// Swing is how much room the changes of the load may soon need. It is zero unless the load is changing.
func (r Recent) Swing() offer.Size {
	if !r.IsChanging() {
		return offer.Size{}
	}
	return r.BelowHigh.Plus(r.AboveLow).Times(swingFactor)
}
