// Package steering decides which nodes new pods should avoid, so that the nodes that are not worth keeping empty by themselves.
package steering

// Level is how many soft taints a node has. kube-scheduler prefers the nodes with the fewest.
type Level int

// The range of levels.
const (
	Preferred Level = 0
	Avoided   Level = 3
)

// The least worth for its price that a node's pods have, at each level.
// A pinned node stays whatever else it holds, so it is preferred sooner. Pods that cannot be moved then gather on few nodes.
var (
	sharesOfLevels       = [Avoided]float64{0.9, 0.6, 0.2}
	sharesOfPinnedLevels = [Avoided]float64{0.7, 0.4, 0}
)

// Node is one of Karpenter's nodes, at a time when the load of some NodePool changes.
type Node struct {
	// IsSteered is set if the load of its own NodePool does.
	IsSteered bool
	// WorthShare is the worth of its pods as a share of its price.
	WorthShare float64
	// IsPinned is set if it has a pod that cannot be moved.
	IsPinned    bool
	IsExpensive bool
	// IsLeaving is set if it is about to be removed or replaced.
	IsLeaving bool
	// MayBePreferred is set if a pod that has preferences of its own could run on it. Soft taints would outweigh those.
	MayBePreferred bool
}

// Level rises as the node holds less worth for its price.
func (n Node) Level() Level {
	switch {
	case n.IsLeaving:
		return Avoided
	case n.MayBePreferred || !n.IsSteered:
		return Preferred
	}
	shares := sharesOfLevels
	if n.IsPinned && !n.IsExpensive {
		shares = sharesOfPinnedLevels
	}
	level := Preferred
	for level < Avoided && n.WorthShare < shares[level] {
		level++
	}
	return level
}
