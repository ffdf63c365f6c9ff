// Package offer turns plans into nodes that can be launched, each with its disk,
// capacity and total price, and puts them in launch order.
package offer

import (
	"cmp"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// The reasons for which a plan that passes the filter is still not offered.
const (
	DiskBelowTemplate plan.Exclusion = "bundled disk smaller than the template"
	DiskBelowRequest  plan.Exclusion = "bundled disk short of spec.storage"
	DiskOfAnotherTier plan.Exclusion = "bundled disk of another tier than the private template"
	NoAllocatable     plan.Exclusion = "nothing left after the kubelet's reserves"
	Unpriced          plan.Exclusion = "no price in this zone"
)

// Offer is a plan as one NodeClass would launch it.
type Offer struct {
	Plan  plan.Plan
	Disk  plan.Disk
	Node  capacity.Node
	Quote pricing.Quote
	Need  quota.Amounts
	// Price ranks the offer. It is the quote's total, unless a user has overridden it.
	Price    pricing.Rate
	Excluded plan.Exclusion
}

// Inputs is the inputs of an offer, other than the plan.
type Inputs struct {
	Class nodeclass.Spec
	// Requirements is the NodePool's.
	Requirements plan.Requirements
	Cluster      cluster.Cluster
	Template     cluster.Template
	// GPUTemplate is the zero value if GPU plans boot Template too.
	GPUTemplate      cluster.Template
	Prices           pricing.List
	ObservedCapacity capacity.Observed
}

// Offer describes a node of the plan. It does so for an excluded plan too,
// since nodes of that plan may be running.
func (t Inputs) Offer(p plan.Plan) Offer {
	template := t.Template.For(p, t.GPUTemplate)
	disk := t.Class.RootDisk(p, t.Cluster, template)
	public := t.Class.Interfaces(t.Cluster).Public
	quote, priced := t.Prices.Quote(p, disk, public)
	o := Offer{
		Plan:     p,
		Disk:     disk,
		Node:     capacity.Predict(p, disk, t.Class.Kubelet.Capacity, t.ObservedCapacity),
		Quote:    quote,
		Need:     quota.Need(p, disk, public),
		Price:    quote.Total(),
		Excluded: t.Class.Filter.Exclude(p, t.Requirements),
	}
	switch {
	case o.Excluded != "":
	case disk.SizeGB < template.SizeGB:
		o.Excluded = DiskBelowTemplate
	case template.Tier != "" && disk.Tier != template.Tier:
		o.Excluded = DiskOfAnotherTier
	case !t.Class.Storage.With(template).Satisfies(disk) && !t.Requirements.Names(p):
		o.Excluded = DiskBelowRequest
	case !o.Node.HasAllocatable():
		o.Excluded = NoAllocatable
	case !priced:
		o.Excluded = Unpriced
	}
	return o
}

// LaunchOrder returns the offers that are not excluded, cheapest first. The
// preferred plan, if it is among them, comes before all others.
func LaunchOrder(offers []Offer, preferred string) []Offer {
	order := slices.DeleteFunc(slices.Clone(offers), func(o Offer) bool { return o.Excluded != "" })
	rank := func(o Offer) int {
		if o.Plan.Name == preferred {
			return 0
		}
		return 1
	}
	slices.SortFunc(order, func(a, b Offer) int {
		return cmp.Or(
			cmp.Compare(rank(a), rank(b)),
			cmp.Compare(a.Price, b.Price),
			// At the same price, prefer the larger plan.
			cmp.Compare(b.Plan.Cores, a.Plan.Cores),
			cmp.Compare(b.Plan.MemoryMiB, a.Plan.MemoryMiB),
			cmp.Compare(a.Plan.Name, b.Plan.Name),
		)
	})
	return order
}

// Loss is a plan that a NodeClass's setting rules out, with the cheapest plan left that is at least as large.
type Loss struct {
	Excluded, Substitute Offer
}

// Factor is how many times as much the substitute costs.
func (l Loss) Factor() float64 { return float64(l.Substitute.Price) / float64(l.Excluded.Price) }

// noticeableFactor leaves out differences that are too small to warn of.
const noticeableFactor = 1.05

// Losses returns the plans without a GPU that are excluded for this reason and have no substitute at about their price, cheapest first.
func Losses(offers []Offer, reason plan.Exclusion) (losses []Loss) {
	left := LaunchOrder(offers, "")
	for _, o := range offers {
		if o.Excluded != reason || o.Plan.HasGPU() || o.Price <= 0 {
			continue
		}
		i := slices.IndexFunc(left, func(other Offer) bool {
			return !other.Plan.HasGPU() && other.Plan.Cores >= o.Plan.Cores && other.Plan.MemoryMiB >= o.Plan.MemoryMiB
		})
		if i < 0 {
			continue
		}
		if loss := (Loss{Excluded: o, Substitute: left[i]}); loss.Factor() > noticeableFactor {
			losses = append(losses, loss)
		}
	}
	slices.SortStableFunc(losses, func(a, b Loss) int { return cmp.Compare(a.Excluded.Price, b.Excluded.Price) })
	return losses
}
