package protection

// Spread is how a pod's wish to be apart from some other pods is met on its node. The counts include the pod itself, if it is one of them.
type Spread struct {
	// Wanted is the most that it wants on one node, and Present is how many its node has.
	Wanted, Present int
}

// IsWorseWith reports whether a node with so many would leave the pod less spread than it asked for and was.
func (s Spread) IsWorseWith(pods int) bool { return pods > max(s.Wanted, s.Present) }
