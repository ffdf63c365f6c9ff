// Package packing finds the cheapest set of nodes that holds a batch of pods.
//
// The problem is too hard to solve exactly, so Solve searches for a fixed amount of work. It builds
// whole packings one node at a time, and then packs the pods of a few nodes again, many times.
package packing

import (
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Resources holds one amount for each resource. The caller decides which index is which resource.
type Resources []int64

// Shape is a number of pods that can take each other's place.
type Shape struct {
	Requests Resources
	Count    int
	// Allowed has an entry for each instance type. Nil allows all of them.
	Allowed []bool
	// Constrained is set for pods that cannot share a node with just any other, as with anti-affinity.
	Constrained bool
	// Rank decides who gets a node when a bound binds. No number of pods outweighs one pod of a higher rank.
	Rank Rank
}

// InstanceType is a kind of node that can be launched.
type InstanceType struct {
	Price       pricing.Rate
	Allocatable Resources
	// Overhead is what DaemonSets request on a node of this type. It may be nil.
	Overhead Resources
	// Uses holds how much one node uses of each bound.
	Uses []int64
}

// Bound limits what the nodes of a solution use together: a NodePool's limit, a quota, or the number of nodes.
type Bound struct {
	// Free is never exceeded.
	Free int64
	// Preferred is exceeded only if the pods need more. Zero means the same as Free.
	Preferred int64
}

// Pods is a number of pods of the shape with this index.
type Pods struct{ Shape, Count int }

// Node is a node of the instance type with this index. Its pods name each shape at most once.
type Node struct {
	InstanceType int
	Pods         []Pods
}

// Problem is a batch of pods, and what can be launched for them.
type Problem struct {
	Shapes        []Shape
	InstanceTypes []InstanceType
	Bounds        []Bound
	// Combinations lists constrained pods that may share a node. Any part of a combination may too.
	Combinations [][]Pods
	// Initial is a known packing, such as Karpenter core's. If it is within the bounds, the solution costs no more.
	Initial []Node
}

// Holds reports whether the node's instance type is allowed for its pods, and has room for them.
func (p Problem) Holds(node Node) bool {
	instanceType := p.InstanceTypes[node.InstanceType]
	room := slices.Clone(instanceType.Allocatable)
	room.add(instanceType.Overhead, -1)
	for _, pods := range node.Pods {
		shape := p.Shapes[pods.Shape]
		if shape.Allowed != nil && !shape.Allowed[node.InstanceType] {
			return false
		}
		room.add(shape.Requests, -pods.Count)
	}
	return !slices.ContainsFunc(room, func(left int64) bool { return left < 0 })
}

// Solution is the nodes to launch.
type Solution struct {
	Nodes []Node
	Price pricing.Rate
	// Unplaced is the pods that fit on no instance type, or that the bounds leave no node for.
	Unplaced []Pods
}

// NodeAllowance is how many nodes one batch should take, when this many more can be had
// of some total. The last quarter is used slowly, so that later pods still get a node.
func NodeAllowance(free, total int) int { return max(free-total/4, free/2, 1) }

func countPods(pods []Pods) (count int) {
	for _, p := range pods {
		count += p.Count
	}
	return count
}
