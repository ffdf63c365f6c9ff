package rebalance

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// oldRoom leaves out the expensive nodes.
func (m Move) oldRoom() (room offer.Size) {
	for _, node := range m.Nodes {
		if !node.IsExpensive {
			room = room.Plus(node.Room)
		}
	}
	return room
}

// largerFactor is how many times the price of each old node makes an empty node one for larger pods.
const largerFactor = 4

// roomForPeak includes the empty nodes for larger pods. The old nodes could not take their place at the next peak.
func (m Move) roomForPeak() offer.Size {
	room := m.Pool.Spare
	for _, empty := range m.Pool.Empty {
		if !slices.ContainsFunc(m.Nodes, func(n Node) bool { return empty.Price <= largerFactor*n.Price }) {
			room = room.Plus(empty.Allocatable)
		}
	}
	return room
}

// keepsPeak reports whether the NodePool still has room for its recent peak afterwards. The next rise would otherwise buy that room again.
func (m Move) keepsPeak() bool {
	lost := m.oldRoom().Minus(m.NewRoom)
	spare := m.roomForPeak()
	forPeak := m.Pool.Load.BelowPeak
	keeps := func(lost, spare, forPeak int64) bool { return lost <= 0 || forPeak <= 0 || spare-lost >= forPeak }
	return keeps(lost.MilliCPU, spare.MilliCPU, forPeak.MilliCPU) && keeps(lost.MemoryBytes, spare.MemoryBytes, forPeak.MemoryBytes)
}

// buysWorseRoom reports whether the move gives up room that the load's swing may need, and pays more for each part of the rest.
// A small node saves only until the next rise, and is then the worst buy of the fleet.
func (m Move) buysWorseRoom() bool {
	if m.NewRoom == (offer.Size{}) || !m.Pool.Load.IsChanging() || slices.ContainsFunc(m.Nodes, func(n Node) bool { return n.IsExpensive }) {
		return false
	}
	worth := m.Pool.Worth
	lost := m.oldRoom().Minus(m.NewRoom).Max(offer.Size{})
	isWorse := worth.Share(m.NewRoom, m.NewPrice) < (1-MinSaving)*worth.Share(m.oldRoom(), m.OldPrice())
	return isWorse && worth.Of(lost) <= worth.Of(m.Pool.Load.Swing())
}

// Refusal says why a move is not made. It completes the sentence "The node stays, because ...".
type Refusal string

// The refusals.
const (
	NeededForPeak  Refusal = "its NodePool needed its room at a recent peak"
	WorseRoom      Refusal = "its NodePool's load keeps changing, and a smaller plan would give less room for its price"
	RoomIsTooTight Refusal = "its pods fit elsewhere only if kube-scheduler binds them in the right order"
	AwaitsSteps    Refusal = "the spare room of its NodePool is for a move that is made in steps"
	SavesTooLittle Refusal = "the nodes that would get its pods cost nearly as much"
	DoesNotRepay   Refusal = "the saving would not repay the unused paid time and the evictions, for pods of this age"
)

// Refusal is the one check of every move for price. It returns "" if the move passes.
func (m Move) Refusal() Refusal { return cmp.Or(m.refusalInPool(), m.refusalForPrice()) }

// refusalInPool applies the rules that are about the NodePool's other nodes and its load.
func (m Move) refusalInPool() Refusal {
	switch {
	case m.Pool.HasLaterSteps && slices.ContainsFunc(m.Nodes, func(n Node) bool { return !n.IsLaterStep }):
		return AwaitsSteps
	case !m.keepsPeak():
		return NeededForPeak
	case m.MayStrandPods && !m.Pool.Load.IsChanging():
		// A load that changes soon buys another node anyway. A steady one would be moved again and again.
		return RoomIsTooTight
	case m.buysWorseRoom():
		return WorseRoom
	}
	return ""
}

func (m Move) refusalForPrice() Refusal {
	switch {
	case float64(m.Saving()) < MinSaving*float64(m.OldPrice()):
		return SavesTooLittle
	case m.gain() <= 0:
		return DoesNotRepay
	}
	return ""
}

// RefusalOfAll is for a move in several parts, such as one for each NodePool. Each has its own old nodes, and any may have all the new ones.
// The parts must repay together.
func RefusalOfAll(parts []Move) (refusal Refusal) {
	var whole Move
	for _, part := range parts {
		refusal = cmp.Or(refusal, part.refusalInPool())
		whole.Nodes = append(whole.Nodes, part.Nodes...)
		whole.NewPrice = max(whole.NewPrice, part.NewPrice)
		whole.KeptPrice += part.KeptPrice
	}
	return cmp.Or(refusal, whole.refusalForPrice())
}
