package rebalance

import (
	"slices"
	"time"
)

// searchInterval is the least time between searches of a NodePool whose due nodes are the same.
const searchInterval = 30 * time.Second

// restFactor keeps searches that find nothing to a fifth of the time.
const restFactor = 4

// Attempt is one search of a NodePool, and what it is given.
type Attempt struct {
	Began, Ended time.Time
	// ClusterChanged is when the cluster last changed.
	ClusterChanged time.Time
	// Due names the nodes that are due.
	Due    []string
	Budget int
	// WasCutShort is set if it ran out of time.
	WasCutShort bool
}

// IsWorthItsTime takes the last attempt that found no move.
func (a Attempt) IsWorthItsTime(last Attempt) bool {
	rested := a.Began.Sub(last.Ended)
	if a.Budget == 0 || len(a.Due) == 0 || rested < restFactor*last.Ended.Sub(last.Began) {
		return false
	}
	hasNewNode := slices.ContainsFunc(a.Due, func(name string) bool { return !slices.Contains(last.Due, name) })
	mayDiffer := last.WasCutShort || !a.ClusterChanged.Equal(last.ClusterChanged)
	return hasNewNode || a.Budget > last.Budget || rested >= searchInterval && mayDiffer
}

const (
	// LongestSearch is that of core's consolidation.
	LongestSearch = time.Minute
	// shortestSearch fits in the margin of an empty node's removal.
	shortestSearch = 5 * time.Second
)

// SearchTime is how long the searches of one pass may take together. No node is removed meanwhile, so they end when the next
// empty node may be. A time that is long past is that of a node that has gone.
func SearchTime(nextRemoval, now time.Time) time.Duration {
	left := nextRemoval.Sub(now)
	if left < -LongestSearch {
		return LongestSearch
	}
	return min(max(left, shortestSearch), LongestSearch)
}
