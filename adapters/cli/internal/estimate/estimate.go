// Package estimate computes which nodes workloads would get, and what those nodes would cost.
package estimate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/workloads"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Estimate is the result of the estimate command. Money is in whole units of the currency.
type Estimate struct {
	Currency string  `json:"currency"`
	Pods     int     `json:"pods"`
	Nodes    []Nodes `json:"nodes"`
	Cost     Cost    `json:"cost"`
	// DefaultPools is set if the manifests contain no NodePool.
	DefaultPools bool `json:"defaultPools"`
	// DefaultCost is the cost with the default NodePools. It is set if the manifests have their own NodePools and both sets schedule every pod.
	DefaultCost *Cost `json:"defaultCost,omitempty"`
	// QuotaKnown is false with no token, and OverQuota is then empty.
	QuotaKnown bool     `json:"quotaKnown"`
	OverQuota  []string `json:"overQuota,omitempty"`
	// OverSpendLimit describes each spend limit that the nodes would exceed.
	OverSpendLimit []string   `json:"overSpendLimit,omitempty"`
	Unplaced       []Unplaced `json:"unplaced,omitempty"`
	// Elsewhere counts the pods that must not run on Karpenter's nodes, such as the controller's own.
	Elsewhere int `json:"podsElsewhere,omitempty"`
	// NodeCap is the control plane's node limit. It is set only if the estimate exceeds it.
	NodeCap int `json:"exceededNodeCap,omitempty"`
	// Warnings lists the parts of the manifests that are not counted.
	Warnings []manifest.Problem `json:"warnings,omitempty"`
	// Notes are assumptions that affect the price.
	Notes []string `json:"notes,omitempty"`
	// Solving is the time spent in core's scheduler.
	Solving time.Duration `json:"-"`
}

// Cost is a price per hour and per month.
type Cost struct {
	PerHour  float64 `json:"perHour"`
	PerMonth float64 `json:"perMonth"`
}

func costOf(nodes []*simulation.PlannedNode) (cost Cost) {
	var rate pricing.Rate
	for _, node := range nodes {
		rate += node.Quote.Total()
		cost.PerMonth += node.Quote.PerMonth(node.Plan)
	}
	return Cost{rate.PerHour(), math.Round(100*cost.PerMonth) / 100}
}

// Nodes is all the nodes of one NodePool and plan.
type Nodes struct {
	Pool  string `json:"pool"`
	Plan  string `json:"plan"`
	Count int    `json:"count"`
	Pods  int    `json:"pods"`
	// CPU and Memory are the shares of allocatable that pods request, DaemonSets included.
	CPU    float64 `json:"cpuShare"`
	Memory float64 `json:"memoryShare"`
	Cost   Cost    `json:"cost"`
}

// Unplaced is the pods of one workload that cannot be scheduled.
type Unplaced struct {
	Workload string `json:"workload"`
	Pods     int    `json:"pods"`
	Reason   string `json:"reason"`
}

// Make returns the estimate. Its error holds a manifest.Problem for each error in the manifests.
// With atMaximum, autoscalers count at their maximum.
func Make(ctx context.Context, set *manifest.Set, source *prices.Source, atMaximum bool) (*Estimate, error) {
	own, ownErr := validate.LoadUsable(ctx, set)
	w, err := workloads.Read(set.Documents, atMaximum)
	err = errors.Join(ownErr, err)
	if err != nil {
		return nil, err
	}
	w.Warnings = slices.Concat(set.Problems, own.Warnings(ctx, source), w.Warnings)
	if len(w.Pods) == 0 && len(own.Pools) == 0 {
		for _, warning := range w.Warnings {
			err = errors.Join(err, warning)
		}
		return nil, errors.Join(err, errors.New("the manifests run no pod; pass a workload, such as a Deployment, StatefulSet or Job"))
	}
	if len(own.Pools) == 0 {
		e, err := simulate(ctx, w, source, defaults(ctx, own.Classes))
		if err == nil {
			e.DefaultPools = true
		}
		return e, err
	}
	e, err := simulate(ctx, w, source, own)
	if err != nil || len(w.Pods) == 0 || len(e.Unplaced) > 0 {
		return e, err
	}
	other, err := simulate(ctx, w, source, defaults(ctx, own.Classes))
	if err != nil {
		return nil, err
	}
	e.Solving += other.Solving
	if len(other.Unplaced) == 0 {
		e.DefaultCost = &other.Cost
	}
	return e, nil
}

// defaults returns the recommended NodePools without their limits. They use the user's NodeClass if there is exactly one.
func defaults(ctx context.Context, classes []validate.Class) *validate.Objects {
	var set manifest.Set
	text, _ := deploy.Manifests.ReadFile(deploy.DefaultPools)
	_ = set.Add(deploy.DefaultPools, bytes.NewReader(text)) // It is built in.
	objects, _ := validate.LoadUsable(ctx, &set)
	for _, pool := range objects.Pools {
		pool.Spec.Limits = nil
		if len(classes) == 1 {
			objects.Classes = classes
			pool.Spec.Template.Spec.NodeClassRef.Name = classes[0].Name
		}
	}
	return objects
}

func simulate(ctx context.Context, w *workloads.Workloads, source *prices.Source, objects *validate.Objects) (*Estimate, error) {
	simulator, err := objects.Simulate(ctx, source, w.Objects...)
	if err != nil {
		return nil, err
	}
	result, err := simulator.Provision(ctx, w.Pods)
	if err != nil {
		return nil, err
	}
	e := &Estimate{
		Currency: source.Currency(), Pods: len(w.Pods), Nodes: Group(result.Nodes), Cost: costOf(result.Nodes), QuotaKnown: source.Live,
		Warnings: w.Warnings, Notes: w.Notes, Solving: result.Solving,
	}
	var need quota.Amounts
	for _, node := range result.Nodes {
		need = need.Plus(node.Need)
	}
	e.OverSpendLimit = overSpendLimits(result.Nodes, objects.Pools, source.SpendLimit, e.Currency)
	if maxNodes := source.Snapshot().Cluster.Value.MaxNodes; len(result.Nodes) > maxNodes {
		e.NodeCap = maxNodes
	}
	for _, level := range source.Quota().Levels() {
		if shortfall, lacking := (quota.Levels{level}).Lacks(need); lacking {
			e.OverQuota = append(e.OverQuota, shortfall.String())
		}
	}
	e.addUnplaced(ctx, w, simulator, result.Unplaced, source.OfCluster)
	return e, nil
}

// Group sums the nodes by NodePool and plan.
func Group(nodes []*simulation.PlannedNode) []Nodes {
	byPoolAndPlan := lo.GroupBy(nodes, func(node *simulation.PlannedNode) string { return node.Pool + " " + node.Plan.Name })
	groups := []Nodes{}
	for _, key := range slices.Sorted(maps.Keys(byPoolAndPlan)) {
		first := byPoolAndPlan[key][0]
		count := len(byPoolAndPlan[key])
		g := Nodes{Pool: first.Pool, Plan: first.Plan.Name, Count: count, Cost: costOf(byPoolAndPlan[key])}
		var milliCPU, memory int64
		for _, node := range byPoolAndPlan[key] {
			g.Pods += len(node.Pods)
			milliCPU += node.Requests.Cpu().MilliValue()
			memory += node.Requests.Memory().Value()
		}
		allocatable := first.Node.Allocatable()
		g.CPU = float64(milliCPU) / float64(allocatable[capacity.CPU]*int64(count))
		g.Memory = float64(memory) / float64(allocatable[capacity.Memory]*int64(count))
		groups = append(groups, g)
	}
	return groups
}

func (e *Estimate) addUnplaced(ctx context.Context, w *workloads.Workloads, simulator *simulation.Cluster, unplaced map[*corev1.Pod]error, zoneIsKnown bool) {
	indexOf := map[string]int{}
	for _, pod := range w.Pods {
		why := unplaced[pod]
		if errors.Is(why, core.ErrAvoidsKarpenter) {
			e.Elsewhere++
			continue
		} else if why == nil {
			continue
		}
		owner := w.Owners[pod.UID]
		if _, listed := indexOf[owner]; !listed {
			reason := simulator.WhyUnplaced(ctx, pod, why)
			if zone := pod.Spec.NodeSelector[corev1.LabelTopologyZone]; zone != "" && !zoneIsKnown {
				reason += "; if the cluster is in " + zone + ", set --zone"
			}
			indexOf[owner] = len(e.Unplaced)
			e.Unplaced = append(e.Unplaced, Unplaced{Workload: owner, Reason: reason})
		}
		e.Unplaced[indexOf[owner]].Pods++
	}
}

// overSpendLimits describes each limit that the nodes together would exceed. The NodePools' annotations have been checked.
func overSpendLimits(nodes []*simulation.PlannedNode, pools []validate.Pool, cluster spend.Limit, currency string) (exceeded []string) {
	ofPool := map[string]pricing.Rate{}
	for _, node := range nodes {
		ofPool[node.Pool] += node.Quote.Total()
	}
	check := func(pool string, limit spend.Limit, needed pricing.Rate) {
		if rate, isSet := limit.Rate(); isSet && needed > rate {
			exceeded = append(exceeded, fmt.Sprintf("the nodes cost %s, and %s is %s, so some pods would wait",
				needed.Format(currency), spend.Level{Pool: pool}.Name(), rate.Format(currency)))
		}
	}
	check("", cluster, lo.Sum(lo.Values(ofPool)))
	// Of two NodePools with one name, the last is used.
	limits := map[string]spend.Limits{}
	for _, pool := range pools {
		limits[pool.Name], _ = nodepool.SpendLimits(pool.NodePool, spend.Limit{})
	}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		check(name, limits[name].Pool, ofPool[name])
	}
	return exceeded
}
