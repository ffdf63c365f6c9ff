package packing

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// packing is some nodes, and the pods that were left without one.
type packing struct {
	nodes    []Node
	unplaced []Pods
	shortage Shortage
	price    pricing.Rate
}

func (s *search) newPacking(nodes []Node, unplaced []Pods) packing {
	p := packing{nodes: nodes, unplaced: unplaced, shortage: shortageOf(s.shapes, unplaced)}
	for _, node := range nodes {
		p.price += s.options[node.InstanceType].price
	}
	return p
}

// isBetter compares the pods that are left, then the price with the surcharge, then the number of nodes.
func (s *search) isBetter(a, b packing) bool {
	difference := float64(a.price-b.price) + s.surcharge*float64(len(a.nodes)-len(b.nodes))
	return cmp.Or(a.shortage.Compare(b.shortage), cmp.Compare(difference, 0), cmp.Compare(len(a.nodes), len(b.nodes))) < 0
}

// frontier holds the packings that no other beats in both price and number of nodes, among those with the least shortage.
type frontier []packing

func (f *frontier) add(p packing) {
	if !slices.ContainsFunc(*f, p.isMatchedBy) {
		*f = append(slices.DeleteFunc(*f, func(other packing) bool { return other.isMatchedBy(p) }), p)
	}
}

// isMatchedBy reports whether the other packing is at least as good in every way.
func (p packing) isMatchedBy(other packing) bool {
	if order := other.shortage.Compare(p.shortage); order != 0 {
		return order < 0
	}
	return other.price <= p.price && len(other.nodes) <= len(p.nodes)
}

func (f *frontier) cheapest() packing {
	return slices.MinFunc(*f, func(a, b packing) int { return cmp.Compare(a.price, b.price) })
}

// fewestNodes chooses among the packings within the margin that cost no more than the initial one.
func (f *frontier) fewestNodes(initial packing) packing {
	chosen := f.cheapest()
	most := chosen.price + pricing.Rate(fewerNodesMargin*float64(chosen.price))
	if initial.shortage.Compare(chosen.shortage) == 0 {
		most = min(most, initial.price)
	}
	for _, p := range *f {
		if p.price <= most && len(p.nodes) < len(chosen.nodes) {
			chosen = p
		}
	}
	return chosen
}

func podsOf(nodes []Node) (pods []Pods) {
	for _, node := range nodes {
		pods = append(pods, node.Pods...)
	}
	return pods
}

// sum returns one entry for each shape that has pods. It reuses the slice.
func sum(pods []Pods) []Pods {
	slices.SortFunc(pods, func(a, b Pods) int { return cmp.Compare(a.Shape, b.Shape) })
	summed := pods[:0]
	for _, p := range pods {
		if last := len(summed) - 1; last >= 0 && summed[last].Shape == p.Shape {
			summed[last].Count += p.Count
		} else {
			summed = append(summed, p)
		}
	}
	return slices.DeleteFunc(summed, func(p Pods) bool { return p.Count == 0 })
}

// without returns the pods that are not on the nodes.
func without(pods []Pods, nodes []Node) []Pods {
	difference := slices.Clone(pods)
	for _, p := range podsOf(nodes) {
		difference = append(difference, Pods{p.Shape, -p.Count})
	}
	return sum(difference)
}
