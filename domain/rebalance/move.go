// Package rebalance decides when pods are moved for price, and which running nodes are replaced by a cheaper set of nodes.
package rebalance

import (
	"cmp"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// MinSaving is the least share of the old nodes' price that a move saves.
const MinSaving = 0.05

// The billing periods in which a saving must repay the cost of its move.
const (
	minPayback = 1
	maxPayback = 8
	// ageShare is how much of their age pods are expected to run for still.
	ageShare = 0.25
)

// The cost of one eviction, as the price of a server for one billing period.
const (
	evictionCost          = pricing.Cent / 20
	sensitiveEvictionCost = pricing.Cent
)

// Node is a node whose pods may be moved.
type Node struct {
	Name  string
	Price pricing.Rate
	// Room is what its DaemonSets leave.
	Room offer.Size
	// IsExpensive is set if its room is not worth keeping for a peak.
	IsExpensive bool
	// IsLaterStep is set if a move in steps has bought room for its pods.
	IsLaterStep bool
	// Due is set if the node may start a move. Other nodes only join one.
	Due bool
	// Overlap is how many billing periods are still paid for, or will be, if the move starts now.
	Overlap float64
	// Payback is for how many billing periods a saving counts. Zero means the most.
	Payback float64
	// Pods counts the pods that would be evicted. SensitivePods counts those of them whose users would notice.
	Pods, SensitivePods int
}

// Payback takes the mean age of a node's pods, and the time since a pod last arrived in its NodePool, both in billing periods.
// A move makes its pods young again. So a fleet that has stopped changing settles by the second, and then stays as it is.
func Payback(age, quiet float64) float64 {
	return min(max(age*ageShare, quiet, minPayback), maxPayback)
}

// Timing returns Due and Overlap for a node that is held for its paid time.
func Timing(period billing.Period, window billing.Window, now time.Time) (due bool, overlap float64) {
	overlap = period.Unused(window.PaidFrom, now)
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

// cost is what moving the node's pods costs once.
func (n Node) cost() pricing.Rate {
	evictions := pricing.Rate(n.Pods-n.SensitivePods)*evictionCost + pricing.Rate(n.SensitivePods)*sensitiveEvictionCost
	return pricing.Rate(float64(n.Price)*n.Overlap) + evictions
}

// Pool is a NodePool before a move. The zero value is one to which the rules for a load that changes do not apply.
type Pool struct {
	// Spare is the room that its pods leave on its nodes. It leaves out the Empty ones, which go when their paid time ends.
	Spare offer.Size
	Empty []offer.SizedPlan
	Load  load.Recent
	Worth offer.Worth
	// HasLaterSteps is set while a move in steps is unfinished.
	HasLaterSteps bool
}

// Move takes all the pods off some nodes of one NodePool. They go to spare room, to new nodes, or to both.
type Move struct {
	Pool  Pool
	Nodes []Node
	// NewPrice and NewRoom are those of the new nodes together.
	NewPrice pricing.Rate
	NewRoom  offer.Size
	// KeptPrice is that of the empty nodes that stay because they get pods.
	KeptPrice pricing.Rate
	// MayStrandPods is set if some order of binding the pods leaves one with no room.
	MayStrandPods bool
}

// OldPrice is that of the old nodes together.
func (m Move) OldPrice() (price pricing.Rate) {
	for _, node := range m.Nodes {
		price += node.Price
	}
	return price
}

// Saving is how much less the fleet costs afterwards.
func (m Move) Saving() pricing.Rate { return m.OldPrice() - m.NewPrice - m.KeptPrice }

// gain is what is saved in the nodes' mean payback time, less the cost of the move.
func (m Move) gain() (gain pricing.Rate) {
	for _, node := range m.Nodes {
		periods := cmp.Or(node.Payback, maxPayback) / float64(len(m.Nodes))
		gain += pricing.Rate(float64(m.Saving())*periods) - node.cost()
	}
	return gain
}

// IsWorthwhile reports whether the move should begin now. Every such move lowers the fleet's price, so none undoes another.
func (m Move) IsWorthwhile() bool { return slices.ContainsFunc(m.Nodes, isDue) && m.Refusal() == "" }

// MaxFallbackPrice bounds the price of a plan that is launched because the planned one is sold out.
// If every new node stays below its bound, the move still saves MinSaving.
func (m Move) MaxFallbackPrice(planned pricing.Rate) pricing.Rate {
	maxNewPrice := (1-MinSaving)*float64(m.OldPrice()) - float64(m.KeptPrice)
	return pricing.Rate(float64(planned) * maxNewPrice / float64(max(1, m.NewPrice)))
}

func isDue(n Node) bool { return n.Due }
