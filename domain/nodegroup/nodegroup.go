// Package nodegroup describes UKS's own node groups: what they cost, and which of their nodes a move to Karpenter keeps.
package nodegroup

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Group is one node group.
type Group struct {
	Name  string
	Plan  string
	Count int
	// Disk is used only if the plan bundles none.
	Disk           plan.Disk
	Labels         map[string]string
	Taints         []nodeclass.Taint
	HasKubeletArgs bool
	// Nodes holds the names of its Nodes.
	Nodes []string
}

// Quote prices one node. A disk of an unknown tier is priced as the default one.
func (g Group) Quote(p plan.Plan, prices pricing.List, public bool) (pricing.Quote, bool) {
	disk := plan.Disk{SizeGB: g.Disk.SizeGB, Tier: cmp.Or(g.Disk.Tier, nodeclass.DefaultTier)}
	if p.IsBundle() {
		disk = plan.Disk{SizeGB: p.BundledGB, Tier: p.BundledTier}
	}
	return prices.Quote(p, disk, public)
}

// Hardware is what a Node reports as its capacity.
type Hardware struct {
	Cores, GPUs            int
	MemoryBytes, DiskBytes int64
}

// leastReportedShare is below the share of its memory and its disk that a server reports.
const leastReportedShare = 0.85

// MayBe reports whether a server of the plan could report this hardware.
func (h Hardware) MayBe(p plan.Plan) bool {
	isAbout := func(reported, sold int64) bool {
		return reported <= sold && float64(reported) >= leastReportedShare*float64(sold)
	}
	return p.Cores == h.Cores && p.GPUs == h.GPUs && !p.IsSpot() && isAbout(h.MemoryBytes, int64(p.MemoryMiB)*capacity.MiB) &&
		(!p.IsBundle() || isAbout(h.DiskBytes, int64(p.BundledGB)*capacity.GiB))
}

// GuessPlan returns the cheapest plan that the hardware may be, so that a wrong guess does not overstate a saving.
func (g Group) GuessPlan(h Hardware, plans []plan.Plan, prices pricing.List, public bool) (best plan.Plan, found bool) {
	var lowest pricing.Rate
	for _, p := range plans {
		if quote, priced := g.Quote(p, prices, public); priced && h.MayBe(p) && (!found || quote.Total() < lowest) {
			best = p
			lowest = quote.Total()
			found = true
		}
	}
	return best, found
}

// CPULimit is that of the NodePool which replaces some node groups. It allows twice the cores of today or of the plan,
// whichever are more, so that nodes can be replaced. A small NodePool gets room to grow.
func CPULimit(today, planned int) int { return max(16, 2*today, 2*planned) }

// ControllerNodes is how many nodes the controller's two replicas need to run apart.
const ControllerNodes = 2

// Node is a node of a node group.
type Node struct {
	Name  string
	Group string
	Price pricing.Rate
	// TakesAnyPod is set if the node works and has no taint, so that the controller can run on it.
	TakesAnyPod bool
	// HasFixedPod is set if one of its pods cannot move to Karpenter's nodes.
	HasFixedPod bool
}

// Keep names the nodes that stay, and those of them that the controller can run on. A node with a fixed pod stays.
// The controller does not run on the nodes that it manages, so the cheapest others stay too until it has two.
// If all are tainted, it needs a toleration, and can then run on any.
func Keep(nodes []Node) (kept, forController []string) {
	allTainted := !slices.ContainsFunc(nodes, func(n Node) bool { return n.TakesAnyPod })
	extraCost := func(n Node) pricing.Rate {
		if n.HasFixedPod {
			return 0
		}
		return n.Price
	}
	cheapestFirst := slices.SortedFunc(slices.Values(nodes), func(a, b Node) int {
		return cmp.Or(cmp.Compare(extraCost(a), extraCost(b)), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range cheapestFirst {
		isForController := (node.TakesAnyPod || allTainted) && len(forController) < ControllerNodes
		if isForController {
			forController = append(forController, node.Name)
		}
		if isForController || node.HasFixedPod {
			kept = append(kept, node.Name)
		}
	}
	return kept, forController
}

// leastSavedShare is the smallest saving that is more than the error of the estimate.
const leastSavedShare = 0.03

// IsASaving reports whether the second cost is clearly lower than the first.
func IsASaving(before, after float64) bool { return before-after > leastSavedShare*before }
