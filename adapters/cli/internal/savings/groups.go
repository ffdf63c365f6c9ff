package savings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/estimate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// group is a node group with the price of one node.
type group struct {
	nodegroup.Group

	plan  plan.Plan
	quote pricing.Quote
}

func (g group) row(count int) Nodes {
	return Nodes{Kind: groupKind, Name: g.Name, Plan: g.plan.Name, Count: count, Cost: estimate.Cost{
		PerHour: (g.quote.Total() * pricing.Rate(count)).PerHour(), PerMonth: roundToCents(g.quote.PerMonth(g.plan) * float64(count)),
	}}
}

// findGroups prices the groups that UpCloud has listed. Without a listing, it infers them from the Nodes.
func (c *comparison) findGroups(listed []nodegroup.Group) error {
	unlisted := maps.Clone(c.groupNodes)
	for _, g := range listed {
		for _, name := range g.Nodes {
			delete(unlisted, name)
		}
	}
	if len(listed) > 0 && len(unlisted) > 0 && len(unlisted) == len(c.groupNodes) {
		return errors.New("no Node belongs to a node group of this cluster ID, so the kubeconfig is for another cluster; check --context and --cluster-id")
	}
	inferred := inferGroups(unlisted)
	for _, g := range slices.Concat(listed, inferred) {
		priced, err := c.price(g)
		if err != nil {
			return err
		}
		c.groups = append(c.groups, priced)
		if g.HasKubeletArgs {
			c.warn("The kubelet arguments of node group %s are not carried over. Add those that you need to the UpCloudNodeClass.", g.Name)
		}
	}
	if len(inferred) > 0 {
		c.warn("Nodes do not show their plan, so the cheapest that matches each is assumed. Set UPCLOUD_TOKEN and --cluster-id for the real ones.")
	}
	return nil
}

func (c *comparison) price(g nodegroup.Group) (group, error) {
	known := c.prices.Snapshot()
	plans := known.PriceList.Value.Plans
	public := !known.Cluster.Value.Private
	var hardware nodegroup.Hardware
	if len(g.Nodes) > 0 && c.groupNodes[g.Nodes[0]] != nil {
		public = isPublic(c.groupNodes[g.Nodes[0]])
		hardware = hardwareOf(c.groupNodes[g.Nodes[0]])
	}
	g.Disk.SizeGB = cmp.Or(g.Disk.SizeGB, int(hardware.DiskBytes/capacity.GiB))
	if g.Plan == "" {
		guess, found := g.GuessPlan(hardware, plans, known.PriceList.Value.Prices, public)
		if !found {
			return group{}, fmt.Errorf("no known plan has the %d cores and %d MiB of Node %s; set UPCLOUD_TOKEN and --cluster-id, so that its plan can be read",
				hardware.Cores, hardware.MemoryBytes/capacity.MiB, g.Nodes[0])
		}
		g.Plan = guess.Name
	}
	listed, isListed := known.PriceList.Value.Plan(g.Plan)
	if quote, priced := g.Quote(listed, known.PriceList.Value.Prices, public); isListed && priced {
		return group{Group: g, plan: listed, quote: quote}, nil
	}
	return group{}, fmt.Errorf("the plan %s of node group %s has no listed price, so today's cost is not known; the estimate command can still price its pods", g.Plan, g.Name)
}

func hardwareOf(node *corev1.Node) nodegroup.Hardware {
	has := node.Status.Capacity
	gpus := has[corev1.ResourceName(capacity.GPU)]
	return nodegroup.Hardware{Cores: int(has.Cpu().Value()), GPUs: int(gpus.Value()), MemoryBytes: has.Memory().Value(), DiskBytes: has.StorageEphemeral().Value()}
}

var (
	randomSuffix = regexp.MustCompile(`(-[a-z0-9]{5,10})?-[a-z0-9]{5}$`)
	// systemKey matches the labels and taints that Kubernetes and add-ons give a Node themselves.
	systemKey = regexp.MustCompile(`^(region$|.*ClusterAutoscaler$|([^/]*\.)?(kubernetes\.io|k8s\.io|x-k8s\.io|cilium\.io|nvidia\.com|csi\.upcloud\.com|karpenter\.sh)/)`)
	// userKey matches those among them that users set.
	userKey = regexp.MustCompile(`^node-(role|restriction)\.kubernetes\.io/`)
)

func isUsers(key string) bool { return !systemKey.MatchString(key) || userKey.MatchString(key) }

// inferGroups takes Nodes of the same size, labels and taints to be one group.
func inferGroups(nodes map[string]*corev1.Node) (groups []nodegroup.Group) {
	indexOf := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[name]
		g := nodegroup.Group{Name: randomSuffix.ReplaceAllString(name, ""), Labels: maps.Clone(node.Labels)}
		maps.DeleteFunc(g.Labels, func(key, _ string) bool { return !isUsers(key) })
		for _, taint := range node.Spec.Taints {
			if isUsers(taint.Key) || taint.Key == string(capacity.GPU) {
				g.Taints = append(g.Taints, nodeclass.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
			}
		}
		// Servers of one plan report slightly different amounts.
		h := hardwareOf(node)
		key := fmt.Sprint(h.Cores, h.GPUs, math.Round(float64(h.MemoryBytes)/float64(capacity.GiB)), h.DiskBytes/capacity.GiB, g.Labels, g.Taints)
		if _, found := indexOf[key]; !found {
			indexOf[key] = len(groups)
			groups = append(groups, g)
		}
		groups[indexOf[key]].Nodes = append(groups[indexOf[key]].Nodes, name)
		groups[indexOf[key]].Count++
	}
	return groups
}
