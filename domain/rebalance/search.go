package rebalance

import (
	"cmp"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// maxSingleNodes bounds how many nodes one search tries alone.
const maxSingleNodes = 20

// everySizeUpTo is the largest set for which every smaller size is priced too. A few nodes often save only in one exact number.
const everySizeUpTo = 8

// Pricer plans the pods of some nodes elsewhere, which is slow. It reports false if the nodes cannot be replaced now.
type Pricer func(nodes []Node) (_ Move, possible bool)

// Search returns the worthwhile move with the highest gain that it finds. Only if it finds none of at most budget nodes,
// it returns a larger one, which is made in Steps.
//
// There are too many sets of nodes to price them all. So the nodes are ranked by how far their price exceeds
// their share of the cheapest packing, and only some sets from the top of that list are priced.
// shares leaves out each node that has a pod with no place.
func Search(nodes []Node, shares map[string]pricing.Rate, budget int, pricer Pricer) (best Move, found bool) {
	if budget < 1 {
		return Move{}, false
	}
	for _, set := range setsToPrice(rank(nodes, shares), budget) {
		if len(set) > budget && (found && len(best.Nodes) <= budget || !atShares(set, shares).IsWorthwhile()) {
			continue
		}
		if move, possible := pricer(set); possible && move.IsWorthwhile() && move.gain() > best.gain() {
			best = move
			found = true
		}
	}
	return best, found
}

// atShares is about the best that a move of the nodes could be.
func atShares(nodes []Node, shares map[string]pricing.Rate) Move {
	move := Move{Nodes: nodes}
	for _, node := range nodes {
		move.NewPrice += shares[node.Name]
	}
	return move
}

// rank returns a move for each node at the price of its share, the highest gain first.
func rank(nodes []Node, shares map[string]pricing.Rate) (ranked []Move) {
	for _, node := range nodes {
		if _, hasPlace := shares[node.Name]; hasPlace {
			ranked = append(ranked, atShares([]Node{node}, shares))
		}
	}
	slices.SortFunc(ranked, func(a, b Move) int {
		return cmp.Or(cmp.Compare(b.gain(), a.gain()), cmp.Compare(a.Nodes[0].Name, b.Nodes[0].Name))
	})
	return ranked
}

// setsToPrice returns promising nodes alone, and then growing sets that begin with the best node that is due.
func setsToPrice(ranked []Move, budget int) (sets [][]Node) {
	var ordered []Node
	promising := 0
	for _, single := range ranked {
		ordered = append(ordered, single.Nodes[0])
		if single.gain() > 0 {
			promising++
		}
		if single.IsWorthwhile() && len(sets) < maxSingleNodes {
			sets = append(sets, single.Nodes)
		}
	}
	first := slices.IndexFunc(ordered, isDue)
	if first < 0 || promising == 0 {
		return nil
	}
	ordered = slices.Concat(ordered[first:first+1], ordered[:first], ordered[first+1:])
	most := min(max(budget, everySizeUpTo), len(ordered))
	for size := 2; size <= most; size++ {
		if isPowerOfTwo := size&(size-1) == 0; isPowerOfTwo || size <= everySizeUpTo || size == promising || size == most {
			sets = append(sets, ordered[:size])
		}
	}
	return sets
}

// PodShares divides a node's price among its pods. Each pod is given as the parts of the node's resources that it requests,
// and weighs as much as the largest.
func PodShares(price pricing.Rate, pods [][]float64) []pricing.Rate {
	var total float64
	for _, parts := range pods {
		total += slices.Max(parts)
	}
	shares := make([]pricing.Rate, len(pods))
	for i, parts := range pods {
		shares[i] = pricing.Rate(slices.Max(parts) / total * float64(price))
	}
	return shares
}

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
