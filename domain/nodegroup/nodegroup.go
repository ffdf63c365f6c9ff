// Package nodegroup describes UKS's own node groups: what they cost, and which of their nodes a move to Karpenter keeps.
package nodegroup

import (
	"cmp"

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
