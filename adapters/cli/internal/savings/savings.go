// Package savings compares a cluster's nodes with those that the controller would run for the same pods. It changes nothing.
package savings

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/estimate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// The kinds of Nodes.
const (
	groupKind = "node group"
	poolKind  = "NodePool"
)

// Savings is the result of the command. Money is in whole units of the currency.
type Savings struct {
	Currency string `json:"currency"`
	Today    Fleet  `json:"today"`
	After    Fleet  `json:"withKarpenter"`
	// PerMonth is negative if Karpenter's fleet costs more. Saves is set if the difference is more than the estimate's error.
	PerMonth float64 `json:"savingPerMonth"`
	Saves    bool    `json:"saves"`
	// Keep names the Nodes of node groups that stay. Remove names the others.
	Keep     []string    `json:"keepNodes"`
	Remove   []string    `json:"removeNodes"`
	MustStay []PinnedPod `json:"mustStay,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`

	replacements []*generatedPool
}

// Fleet is all of a cluster's nodes.
type Fleet struct {
	Nodes []Nodes       `json:"nodes"`
	Cost  estimate.Cost `json:"cost"`
}

// Nodes is the nodes of one plan in a node group or a NodePool.
type Nodes struct {
	Kind  string        `json:"kind"`
	Name  string        `json:"name"`
	Plan  string        `json:"plan"`
	Count int           `json:"count"`
	Cost  estimate.Cost `json:"cost"`
}

func roundToCents(amount float64) float64 { return math.Round(100*amount) / 100 }

func plus(a, b estimate.Cost) estimate.Cost {
	return estimate.Cost{PerHour: (pricing.FromPerHour(a.PerHour) + pricing.FromPerHour(b.PerHour)).PerHour(), PerMonth: roundToCents(a.PerMonth + b.PerMonth)}
}

func (f *Fleet) add(more Nodes) {
	if more.Count == 0 {
		return
	}
	f.Cost = plus(f.Cost, more.Cost)
	i := slices.IndexFunc(f.Nodes, func(n Nodes) bool { return n.Kind == more.Kind && n.Name == more.Name && n.Plan == more.Plan })
	if i < 0 {
		f.Nodes = append(f.Nodes, more)
		return
	}
	f.Nodes[i].Count += more.Count
	f.Nodes[i].Cost = plus(f.Nodes[i].Cost, more.Cost)
}

type comparison struct {
	Savings

	cluster    *Cluster
	prices     *prices.Source
	groupNodes map[string]*corev1.Node
	groups     []group
	pods       []*corev1.Pod
	snapshot   *snapshot.Snapshot
	// reasons says why each pod that must stay on its node group does.
	reasons map[types.UID]string
}

func (c *comparison) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// Compare takes the node groups that UpCloud has listed, or none if it cannot be asked.
func Compare(ctx context.Context, today *Cluster, listed []nodegroup.Group, source *prices.Source) (*Savings, error) {
	c := &comparison{
		Savings: Savings{Currency: source.Currency(), Keep: []string{}, Remove: []string{}},
		cluster: today, prices: source, groupNodes: today.groupNodes(), reasons: map[types.UID]string{},
	}
	if err := c.findGroups(listed); err != nil {
		return nil, err
	}
	c.findPods()
	c.findReasonsToStay()
	c.replacements = replacementsOf(c.groups, today.pools)
	if candidates := c.candidates(); len(candidates) > 0 && !slices.ContainsFunc(candidates, func(n nodegroup.Node) bool { return n.TakesAnyPod }) {
		c.warn("Every node of the node groups is tainted or not Ready. Give the controller a toleration for those that stay.")
	}
	c.priceToday()
	planned, err := c.plan(ctx)
	if err != nil {
		return nil, err
	}
	c.priceAfter(planned)
	for _, pool := range c.replacements {
		pool.setLimit(planned)
	}
	c.PerMonth = roundToCents(c.Today.Cost.PerMonth - c.After.Cost.PerMonth)
	c.Saves = nodegroup.IsASaving(c.Today.Cost.PerMonth, c.After.Cost.PerMonth)
	return &c.Savings, nil
}

func (c *comparison) priceToday() {
	for _, g := range c.groups {
		c.Today.add(g.row(g.Count))
	}
	planPrices := c.prices.Snapshot().PriceList.Value.Prices.Plans
	for _, claim := range c.cluster.claims {
		p := kube.PlanOf(claim.Labels)
		total := nodeclaim.Rate(claim)
		if claim.Status.ProviderID == "" || claim.DeletionTimestamp != nil {
			continue
		}
		// The price at launch is not split into its parts. Only the plan's part is capped each month.
		ofPlan := min(total, planPrices[p.Name])
		quote := pricing.Quote{Plan: ofPlan, Disk: total - ofPlan}
		c.Today.add(Nodes{
			Kind: poolKind, Name: claim.Labels[karpv1.NodePoolLabelKey], Plan: p.Name, Count: 1, Cost: estimate.Cost{PerHour: total.PerHour(), PerMonth: roundToCents(quote.PerMonth(p))},
		})
	}
}

func (c *comparison) priceAfter(planned []*simulation.PlannedNode) {
	for _, g := range c.groups {
		removed := lo.Without(g.Nodes, c.Keep...)
		c.Remove = append(c.Remove, removed...)
		c.After.add(g.row(len(g.Nodes) - len(removed)))
	}
	for _, nodes := range estimate.Group(planned) {
		c.After.add(Nodes{Kind: poolKind, Name: nodes.Pool, Plan: nodes.Plan, Count: nodes.Count, Cost: nodes.Cost})
	}
	for _, pod := range c.pods {
		if reason := c.reasons[pod.UID]; reason != "" {
			c.MustStay = append(c.MustStay, PinnedPod{Pod: client.ObjectKeyFromObject(pod).String(), Reason: reason})
		}
	}
	if len(c.Keep) > 0 && !slices.ContainsFunc(c.pods, isController) {
		c.MustStay = append(c.MustStay, PinnedPod{Pod: "the controller", Reason: "it must not run on the nodes that it manages"})
	}
}
