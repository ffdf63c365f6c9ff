// Package load remembers how a NodePool's pods have come and gone, and says what to expect of them.
//
// Its times are in billing periods, because a period is what a wrong guess costs.
package load

import (
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// These bound the size of a History.
const (
	// keptArrivals is how many of the latest pods stand for those to come.
	keptArrivals = 12
	// In a period of an hour, a Batch is a minute and a Range is five.
	batchesPerPeriod = 60
	rangesPerPeriod  = 12
)

// History is the recent load of one NodePool. It is stored, so its JSON never changes.
type History struct {
	// Latest holds the pods that arrived last, the oldest first.
	Latest []Pod `json:"latest,omitempty"`
	// Batches is the arrivals of the last period, the oldest first. The newest batch stays, however old it is.
	Batches []Batch `json:"batches,omitempty"`
	// Present is what the NodePool's pods request now.
	Present offer.Size `json:"present"`
	// Ranges holds how that has changed in the last period, the oldest first.
	Ranges []Range `json:"ranges,omitempty"`
}

// Pod is what a pod asks of its node.
type Pod struct {
	Requests    offer.Size `json:"requests"`
	IsUnmovable bool       `json:"unmovable,omitempty"`
}

// Batch is the pods that arrived at about one time. They count as one event.
type Batch struct {
	At   time.Time `json:"at"`
	Pods int       `json:"pods"`
}

// Range is the least and the most that the pods requested in a part of a period.
type Range struct {
	Until time.Time  `json:"until"`
	Low   offer.Size `json:"low"`
	High  offer.Size `json:"high"`
}

// Arrival is a new pod that does not take the place of one that was moved.
type Arrival struct {
	Pod

	Created time.Time
}

// Covers reports whether a pod that was created at that time is no newer than the last batch, and so has probably been counted.
func (h History) Covers(created time.Time, period billing.Period) bool {
	return len(h.Batches) > 0 && created.Sub(h.lastArrival()) < batchLength(period)
}

func (h History) lastArrival() time.Time { return h.Batches[len(h.Batches)-1].At }

// WithArrivals adds pods that have been bound. A pod that has waited for its node joins the batch of the time when it was created.
func (h History) WithArrivals(arrivals []Arrival, period billing.Period, now time.Time) History {
	h.Latest = slices.Clone(h.Latest)
	h.Batches = slices.Clone(h.Batches)
	byCreation := func(a, b Arrival) int { return a.Created.Compare(b.Created) }
	for _, arrival := range slices.SortedStableFunc(slices.Values(arrivals), byCreation) {
		h.Latest = append(h.Latest, arrival.Pod)
		h.Batches = addToBatch(h.Batches, arrival.Created.UTC(), batchLength(period))
	}
	h.Latest = h.Latest[max(0, len(h.Latest)-keptArrivals):]
	for len(h.Batches) > 1 && now.Sub(h.Batches[0].At) > time.Duration(period) {
		h.Batches = h.Batches[1:]
	}
	return h
}

func addToBatch(batches []Batch, created time.Time, length time.Duration) []Batch {
	i := slices.IndexFunc(batches, func(batch Batch) bool { return created.Sub(batch.At) < length })
	if i < 0 {
		return append(batches, Batch{At: created, Pods: 1})
	}
	if batches[i].At.Sub(created) >= length {
		return slices.Insert(batches, i, Batch{At: created, Pods: 1})
	}
	batches[i].Pods++
	return batches
}

// WithRequests records what the NodePool's pods request now.
func (h History) WithRequests(present offer.Size, period billing.Period, now time.Time) History {
	h.Ranges = slices.DeleteFunc(slices.Clone(h.Ranges), func(r Range) bool { return now.Sub(r.Until) >= time.Duration(period) })
	if present == h.Present {
		return h
	}
	if len(h.Ranges) == 0 || !now.Before(h.Ranges[len(h.Ranges)-1].Until) {
		until := now.Add(time.Duration(period) / rangesPerPeriod).UTC().Truncate(time.Second)
		h.Ranges = append(h.Ranges, Range{Until: until, Low: h.Present, High: h.Present})
	}
	last := &h.Ranges[len(h.Ranges)-1]
	last.Low = last.Low.Min(present)
	last.High = last.High.Max(present)
	h.Present = present
	return h
}

func batchLength(period billing.Period) time.Duration {
	return time.Duration(period) / batchesPerPeriod
}
