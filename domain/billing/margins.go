package billing

import (
	"slices"
	"time"
)

const (
	// keptDurations is how many of the latest durations count.
	keptDurations = 50
	// enoughDurations is how many it takes to shorten a margin. One is enough to lengthen it.
	enoughDurations = 5
)

// Durations is how long something took each time, oldest first.
type Durations []time.Duration

// With adds the latest duration, and drops the oldest ones.
func (d Durations) With(latest time.Duration) Durations {
	all := append(slices.Clone(d), latest)
	return all[max(0, len(all)-keptDurations):]
}

// allowance is a quarter more than nine in ten of the durations took.
func (d Durations) allowance(least, usual, most time.Duration) time.Duration {
	if len(d) == 0 {
		return usual
	}
	if len(d) < enoughDurations {
		least = usual
	}
	sorted := slices.Sorted(slices.Values(d))
	slow := sorted[len(sorted)*9/10]
	return min(max(slow+slow/4, least), most)
}

// Observed is how long the fleet's servers have really taken.
type Observed struct {
	// Teardowns last from the stop of a drained node's server until it is deleted.
	Teardowns Durations
	// Boots last from the creation of a NodeClaim until its node is initialized.
	Boots Durations
}

// margins is the time that a removal needs before a period ends.
type margins struct{ teardown, boot time.Duration }

// margins of an hour are 2 minutes for a teardown and 5 for a boot at first. Observations move them within 1 to 10, and 3 to 15.
func (p Period) margins(observed Observed) margins {
	minute := time.Duration(p) / 60
	return margins{
		teardown: observed.Teardowns.allowance(minute, 2*minute, 10*minute),
		boot:     observed.Boots.allowance(3*minute, 5*minute, 15*minute),
	}
}

// drain is how long the node counts against the budget.
func (m margins) drain(node Node) time.Duration {
	if node.HasPods {
		return m.boot + node.Successors + node.Grace
	}
	return node.Grace
}
