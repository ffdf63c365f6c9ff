// Package rebalance decides when running nodes are replaced by a cheaper set of nodes.
package rebalance

import (
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// A move must meet all of these.
const (
	// MinSaving is the least share of the old nodes' price that a move saves.
	MinSaving = 0.05
	// PaybackPeriods is the most billing periods in which the saving repays the cost of the move.
	PaybackPeriods = 8
)

// The cost of one eviction, as the price of a server for one billing period.
const (
	evictionCost          = pricing.Cent / 20
	sensitiveEvictionCost = pricing.Cent
)

// Node is a node that may be replaced.
type Node struct {
	Name  string
	Price pricing.Rate
	// Due is set if the node may start a move. Other nodes only join one.
	Due bool
	// Overlap is how many billing periods are still paid for, or will be, if the move starts now.
	Overlap float64
	// Pods counts the pods that would be evicted. SensitivePods counts those of them whose users would notice.
	Pods, SensitivePods int
}

// Timing returns Due and Overlap for a node that is held for its paid time.
func Timing(period billing.Period, window billing.Window, now time.Time) (due bool, overlap float64) {
	overlap = float64(period.End(window.PaidFrom, now).Sub(now)) / float64(period)
	if period.TooLateToReplace(window.Node, now) {
		return false, overlap + 1
	}
	return window.Open(now), overlap
}

const (
	// UnheldOverlap is assumed for a node that is not held for its paid time.
	UnheldOverlap = 1
	// TypicalHeldOverlap is assumed in a preview, which does not know when each node will be due.
	TypicalHeldOverlap = 0.25
)

// cost is what replacing the node costs once.
func (n Node) cost() pricing.Rate {
	evictions := pricing.Rate(n.Pods-n.SensitivePods)*evictionCost + pricing.Rate(n.SensitivePods)*sensitiveEvictionCost
	return pricing.Rate(float64(n.Price)*n.Overlap) + evictions
}

// Move replaces some nodes of one NodePool with new ones that hold all their pods.
type Move struct {
	Nodes []Node
	// NewPrice is that of the new nodes together.
	NewPrice pricing.Rate
}

// OldPrice is that of the replaced nodes together.
func (m Move) OldPrice() (price pricing.Rate) {
	for _, node := range m.Nodes {
		price += node.Price
	}
	return price
}

// Saving is how much less the fleet costs afterwards.
func (m Move) Saving() pricing.Rate { return m.OldPrice() - m.NewPrice }

// gain is what is saved in PaybackPeriods, less the cost of the move.
func (m Move) gain() pricing.Rate {
	gain := m.Saving() * PaybackPeriods
	for _, node := range m.Nodes {
		gain -= node.cost()
	}
	return gain
}

// IsWorthwhile reports whether the move should be made now. Every such move lowers the fleet's price, so none undoes another.
func (m Move) IsWorthwhile() bool {
	return slices.ContainsFunc(m.Nodes, isDue) && float64(m.Saving()) >= MinSaving*float64(m.OldPrice()) && m.gain() > 0
}

// MaxFallbackPrice bounds the price of a plan that is launched because the planned one is sold out.
// If every new node stays below its bound, the move still saves MinSaving.
func (m Move) MaxFallbackPrice(planned pricing.Rate) pricing.Rate {
	maxNewPrice := (1 - MinSaving) * float64(m.OldPrice())
	return pricing.Rate(float64(planned) * maxNewPrice / float64(max(1, m.NewPrice)))
}

func isDue(n Node) bool { return n.Due }
