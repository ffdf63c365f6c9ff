package capacity

import "maps"

// Size is an amount of memory or disk as sold, in bytes.
type Size struct {
	Resource Resource
	Nominal  int64
}

// Observed is the observed capacity: what nodes reported for each size. It is keyed by size
// and not by plan, so that one node's report applies to every plan of that size.
type Observed map[Size]int64

// Report is one node's capacity for one resource.
type Report struct {
	Size     Size
	Reported int64
}

// Update returns the observed capacity, updated from the nodes that are running now.
// Each size gets its lowest report. A size with no node keeps its earlier value.
func (o Observed) Update(reports []Report) Observed {
	fresh := Observed{}
	for _, r := range reports {
		if lowest, seen := fresh[r.Size]; r.plausible() && (!seen || r.Reported < lowest) {
			fresh[r.Size] = r.Reported
		}
	}
	updated := Observed{}
	maps.Copy(updated, o)
	maps.Copy(updated, fresh)
	return updated
}

// plausible keeps one broken or hostile node from influencing which plans are launched.
func (r Report) plausible() bool {
	return r.Size.Nominal > 0 && r.Reported <= r.Size.Nominal && r.Reported >= r.Size.Nominal/10*7
}

// expect is the capacity that a node of this size will report. A size not yet
// observed is assumed to be as far below its estimate as the worst observed size.
// Otherwise, observing each size would waste one server.
func (o Observed) expect(size Size) int64 {
	if reported, seen := o[size]; seen {
		return reported
	}
	share := 1.0
	for other, reported := range o {
		if guess := estimate(other); other.Resource == size.Resource && guess > 0 {
			share = min(share, float64(reported)/float64(guess))
		}
	}
	return int64(float64(estimate(size))*share) / MiB * MiB
}

// estimate is low on purpose, because a node that is smaller than predicted is wasted.
func estimate(size Size) int64 {
	if size.Resource == Memory {
		// The kernel keeps about 1.6% for page structures, and its own image.
		return max(0, size.Nominal/100*97-96*MiB)
	}
	// File system metadata, and boot partitions.
	return max(0, size.Nominal/100*95-512*MiB)
}
