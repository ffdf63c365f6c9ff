package provisioning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// bound is one thing that all the new nodes of a batch must stay within together.
type bound struct {
	packing.Bound

	// name completes the sentence "a node for the pod would exceed ...".
	name string
	uses func(*instanceType) int64
	// isPoolLimit is set for a NodePool's limit, which nothing checks again at launch.
	isPoolLimit bool
}

type bounds []bound

// boundsOf takes the nodes that count against the NodePools' limits.
func (p Planner) boundsOf(ctx context.Context, pools map[string]*pool, nodes state.StateNodes) (all bounds) {
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		all = append(all, poolLimits(pools[name], nodes)...)
	}
	all = append(all, spendLimits(pools)...)
	if p.IgnoreAccountBounds {
		return all
	}
	for _, level := range p.InstanceTypes.Availability(ctx).Quota {
		b := bound{name: "the account's quota of " + string(level.Limit), uses: func(it *instanceType) int64 { return int64(it.quota[level.Limit]) }}
		b.Free = int64(level.Free())
		if level.Limit == quota.PublicIPv4 {
			b.Preferred = int64(packing.NodeAllowance(level.Free(), level.Allowed))
		}
		all = append(all, b)
	}
	if most := p.InstanceTypes.MaxNodes(); most > 0 {
		free := most
		for range p.Cluster.Nodes() {
			free--
		}
		all = append(all, bound{
			Bound: packing.Bound{Free: int64(free), Preferred: int64(packing.NodeAllowance(free, most))},
			name:  fmt.Sprintf("the %d nodes that the control plane's plan supports", most), uses: func(*instanceType) int64 { return 1 },
		})
	}
	return all
}

// spendLimits has the cluster's limit once, although every NodePool has it.
func spendLimits(pools map[string]*pool) (limits bounds) {
	byPool := map[string]spend.Level{}
	for _, p := range pools {
		for _, level := range p.spendRoom {
			byPool[level.Pool] = level
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		uses := func(it *instanceType) int64 {
			if name != "" && name != it.pool {
				return 0
			}
			return int64(it.billed)
		}
		limits = append(limits, bound{Bound: packing.Bound{Free: int64(byPool[name].Free())}, name: byPool[name].Name(), uses: uses})
	}
	return limits
}

func poolLimits(p *pool, nodes state.StateNodes) (limits bounds) {
	free := corev1.ResourceList(p.Spec.Limits)
	for _, node := range nodes {
		if len(free) > 0 && node.Labels()[karpv1.NodePoolLabelKey] == p.Name {
			free = resources.Subtract(free, node.Capacity())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(free)) {
		uses := func(it *instanceType) int64 {
			switch {
			case it.pool != p.Name:
				return 0
			case name == resources.Node:
				return 1
			}
			return amount(name, it.Capacity[name])
		}
		limits = append(limits, bound{
			Bound: packing.Bound{Free: amount(name, free[name])}, name: fmt.Sprintf("the limit on %s of NodePool %s", name, p.Name), uses: uses, isPoolLimit: true,
		})
	}
	return limits
}

// amount is in millicores for CPU, and in whole units for every other resource. A quantity too large for that counts as unlimited.
func amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	switch {
	case quantity.CmpInt64(math.MaxInt64/1000) > 0:
		return math.MaxInt64
	case name == corev1.ResourceCPU:
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func (b bounds) usedBy(it *instanceType) []int64 {
	uses := make([]int64, len(b))
	for i := range b {
		uses[i] = b[i].uses(it)
	}
	return uses
}

// exceededBy returns the first bound that one more node of this type would exceed.
func (b bounds) exceededBy(it *instanceType) (bound, bool) {
	for _, each := range b {
		if each.uses(it) > max(0, each.Free) {
			return each, true
		}
	}
	return bound{}, false
}

func (b bounds) allow(it *instanceType) bool {
	_, exceeded := b.exceededBy(it)
	return !exceeded
}

// take counts one node, which is launched as the first of these types or, if that fails, as one of the others.
func (b bounds) take(options ...*instanceType) {
	for i := range b {
		used := b[i].uses(options[0])
		for _, fallback := range options[1:] {
			if b[i].isPoolLimit {
				used = max(used, b[i].uses(fallback))
			}
		}
		b[i].Free -= used
		if b[i].Preferred > 0 {
			b[i].Preferred = max(1, b[i].Preferred-used)
		}
	}
}

// allowFallback reports whether the NodePools' limits hold even if all of so many nodes fall back to a type that is as much larger.
func (b bounds) allowFallback(chosen, fallback *instanceType, nodes int) bool {
	return !slices.ContainsFunc(b, func(each bound) bool {
		return each.isPoolLimit && each.uses(fallback)-each.uses(chosen) > max(0, each.Free)/int64(nodes)
	})
}

// explain says why a pod that fits on these types, cheapest first, gets no node.
func (b bounds) explain(options []*instanceType) error {
	for _, it := range options {
		if exceeded, found := b.exceededBy(it); found {
			return fmt.Errorf("a node for the pod would exceed %s", exceeded.name)
		}
	}
	return errors.New("the instance types for the pod became unavailable while it was scheduled")
}
