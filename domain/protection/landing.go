package protection

// Landing is what could go wrong once the pods of a move are evicted. Each text names a pod, or is empty.
type Landing struct {
	// MayPart needs the same node as other pods, and a node that stays could take it without them.
	MayPart string
	// Crowds is less spread in the plan than it asked for and was. MayCrowd would be so on a node that stays, and has room for it.
	Crowds, MayCrowd string
	// Backlog gets no node, and fits on a replacement.
	Backlog string
	// IsUnreserved is set if a replacement cannot be reserved. NeedsPlacement is set if the pods could take each other's room on the new nodes.
	IsUnreserved, NeedsPlacement bool
}

// Blocker returns what keeps the move from starting. To avoid MayCrowd, the replacements must be open to any pod during the drain.
func (l Landing) Blocker(reason Reason) Blocker {
	switch {
	case l.MayPart != "":
		return blocked(SharedNode, "pod %s must share a node with other pods, and a node that stays could take it without them", l.MayPart)
	case l.Crowds != "":
		return blocked(LessSpread, "pod %s would be less spread than it asks for and is now", l.Crowds)
	case l.MayCrowd != "" && (l.Backlog != "" || l.NeedsPlacement && reason == Price):
		return blocked(LessSpread, "pod %s could be bound beside a pod that it asks to be apart from", l.MayCrowd)
	case l.IsUnreserved && l.Backlog != "":
		return blocked(Backlog, "its replacement cannot be reserved, and the pending pod %s would take it", l.Backlog)
	}
	return Blocker{}
}
