package packing

import (
	"fmt"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// LimitKind says what sets a limit.
type LimitKind int

// The kinds. Nothing checks a PoolLimit again at launch.
const (
	PoolLimit LimitKind = iota
	SpendLimit
	Quota
	NodeCap
)

// Limit is one thing that new nodes must stay within together.
type Limit struct {
	Bound
	Kind LimitKind
	// Pool is empty for a limit on all NodePools.
	Pool string
	// Resource is set for a PoolLimit and for Quota.
	Resource string
	// Name completes the sentence "a node for the pod would exceed ...".
	Name string
}

// Usage is what one new node takes.
type Usage struct {
	Pool  string
	Price pricing.Rate
	Quota quota.Amounts
	// Capacity has each resource that the NodePool limits.
	Capacity map[string]int64
}

func (l Limit) usedBy(node Usage) int64 {
	switch {
	case l.Pool != "" && l.Pool != node.Pool:
		return 0
	case l.Kind == PoolLimit:
		return node.Capacity[l.Resource]
	case l.Kind == SpendLimit:
		return int64(node.Price)
	case l.Kind == Quota:
		return int64(node.Quota[quota.Limit(l.Resource)])
	}
	return 1
}

// Headroom is what is left of the NodePools' limits, the spend limits, the quota and the node cap. The zero value allows anything.
type Headroom []Limit

// SpendHeadroom has each limit once, however often it is given.
func SpendHeadroom(levels spend.Levels) (h Headroom) {
	for _, level := range levels {
		limit := Limit{Bound: Bound{Free: int64(level.Free())}, Kind: SpendLimit, Pool: level.Pool, Name: level.Name()}
		if !slices.ContainsFunc(h, func(other Limit) bool { return other.Pool == level.Pool }) {
			h = append(h, limit)
		}
	}
	return h
}

// AccountHeadroom is the quota, and the node cap of a cluster that has so many nodes. A cap of 0 is not known.
func AccountHeadroom(levels quota.Levels, nodes, nodeCap int) (h Headroom) {
	for _, level := range levels {
		limit := Limit{Kind: Quota, Resource: string(level.Limit), Name: "the account's quota of " + string(level.Limit)}
		limit.Free = int64(level.Free())
		if level.Limit == quota.PublicIPv4 {
			limit.Preferred = int64(NodeAllowance(level.Free(), level.Allowed))
		}
		h = append(h, limit)
	}
	if nodeCap > 0 {
		bound := Bound{Free: int64(nodeCap - nodes), Preferred: int64(NodeAllowance(nodeCap-nodes, nodeCap))}
		h = append(h, Limit{Bound: bound, Kind: NodeCap, Name: fmt.Sprintf("the %d nodes that the control plane's plan supports", nodeCap)})
	}
	return h
}

// Uses returns what the node takes of each limit, in their order.
func (h Headroom) Uses(node Usage) []int64 {
	uses := make([]int64, len(h))
	for i, limit := range h {
		uses[i] = limit.usedBy(node)
	}
	return uses
}

// Lacks returns the first limit that one more such node would exceed.
func (h Headroom) Lacks(node Usage) (_ Limit, lacking bool) {
	for _, limit := range h {
		if limit.usedBy(node) > max(0, limit.Free) {
			return limit, true
		}
	}
	return Limit{}, false
}

// Take counts one node, which is launched as the first of these or, if that fails, as one of the others.
func (h Headroom) Take(options ...Usage) {
	for i, limit := range h {
		used := limit.usedBy(options[0])
		for _, fallback := range options[1:] {
			if limit.Kind == PoolLimit {
				used = max(used, limit.usedBy(fallback))
			}
		}
		h[i].Free -= used
		if limit.Preferred > 0 {
			h[i].Preferred = max(1, limit.Preferred-used)
		}
	}
}

// ampleFactor is how many times what is bought for expected pods a limit must have free. The rest is for the pods that really come.
const ampleFactor = 4

// IsAmpleFor reports whether every limit is far from binding, for nodes like this one.
func (h Headroom) IsAmpleFor(node Usage) bool {
	return !slices.ContainsFunc(h, func(limit Limit) bool { return !limit.isAmpleFor(limit.usedBy(node)) })
}

// AllowsExchange is IsAmpleFor for the difference between a node that has been counted and a larger one.
func (h Headroom) AllowsExchange(counted, larger Usage) bool {
	return !slices.ContainsFunc(h, func(limit Limit) bool { return !limit.isAmpleFor(limit.usedBy(larger) - limit.usedBy(counted)) })
}

func (l Limit) isAmpleFor(amount int64) bool { return ampleFactor*amount <= max(0, l.Free) }

// Exchange counts the larger node in place of the other.
func (h Headroom) Exchange(counted, larger Usage) {
	for i, limit := range h {
		h[i].Free -= limit.usedBy(larger) - limit.usedBy(counted)
	}
}

// AllowsFallback reports whether the NodePools' limits hold even if all of so many nodes fall back to one that is as much larger.
func (h Headroom) AllowsFallback(chosen, fallback Usage, nodes int) bool {
	return !slices.ContainsFunc(h, func(limit Limit) bool {
		return limit.Kind == PoolLimit && limit.usedBy(fallback)-limit.usedBy(chosen) > max(0, limit.Free)/int64(nodes)
	})
}
