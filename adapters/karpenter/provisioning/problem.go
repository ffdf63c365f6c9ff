package provisioning

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
)

// volumesPrefix makes a resource of the volumes that a driver can attach to one node.
const volumesPrefix = "volumes of "

func volumesOf(driver string) corev1.ResourceName { return corev1.ResourceName(volumesPrefix + driver) }

// problem is a batch in the solver's terms.
type problem struct {
	packing.Problem

	batch *batch
	// columns says what each of the solver's instance types is.
	columns []column
}

// column is an instance type in one group.
type column struct {
	group        *group
	instanceType *instanceType
}

func newProblem(b *batch, headroom packing.Headroom) problem {
	p := problem{batch: b}
	for _, each := range headroom {
		p.Bounds = append(p.Bounds, each.Bound)
	}
	requested := sets.New[corev1.ResourceName]()
	for _, s := range b.shapes {
		requested.Insert(slices.Collect(maps.Keys(s.requests))...)
	}
	names := sets.List(requested)

	index := map[column]int{}
	for _, g := range b.groups {
		for _, it := range g.instanceTypes {
			// The DaemonSets may request a resource that none of the pods does.
			if !resources.Fits(it.overhead, it.Allocatable()) {
				continue
			}
			index[column{g, it}] = len(p.columns)
			p.columns = append(p.columns, column{g, it})
			p.InstanceTypes = append(p.InstanceTypes, packing.InstanceType{
				Price: it.price, Allocatable: allocatable(it, names), Overhead: vector(it.overhead, names), Uses: headroom.Uses(it.usage),
			})
		}
	}
	for _, s := range b.shapes {
		allowed := make([]bool, len(p.columns))
		for i, c := range p.columns {
			allowed[i] = c.group == s.group && s.allows(c.instanceType)
		}
		p.Shapes = append(p.Shapes, packing.Shape{Requests: vector(s.requests, names), Count: len(s.units), Allowed: allowed, Constrained: s.constrained, Rank: s.rank})
	}
	for _, claim := range b.claims {
		p.Combinations = append(p.Combinations, slices.DeleteFunc(slices.Clone(claim.pods), func(pods packing.Pods) bool { return !b.shapes[pods.Shape].constrained }))
		if i, found := index[column{claim.group, claim.instanceType}]; found {
			p.Initial = append(p.Initial, packing.Node{InstanceType: i, Pods: claim.pods})
		}
	}
	return p
}

func vector(list corev1.ResourceList, names []corev1.ResourceName) packing.Resources {
	return lo.Map(names, func(name corev1.ResourceName, _ int) int64 { return instancetype.Amount(name, list[name]) })
}

func allocatable(it *instanceType, names []corev1.ResourceName) packing.Resources {
	amounts := vector(it.Allocatable(), names)
	for i, name := range names {
		driver, isVolumes := strings.CutPrefix(string(name), volumesPrefix)
		if !isVolumes {
			continue
		}
		amounts[i] = math.MaxInt32
		if limit, limited := it.VolumeAttachmentLimits[driver]; limited {
			amounts[i] = int64(limit)
		}
	}
	return amounts
}

// optionsFor returns the instance types that hold the pods, cheapest first.
func (p problem) optionsFor(pods ...packing.Pods) (options []*instanceType) {
	for i, c := range p.columns {
		if p.Holds(packing.Node{InstanceType: i, Pods: pods}) {
			options = append(options, c.instanceType)
		}
	}
	return options
}

// nodeClaims returns a NodeClaim for each node of the solution, and an error for each pod that has none.
// The headroom must already count those nodes.
func (p problem) nodeClaims(solution packing.Solution, headroom packing.Headroom) (claims []*corescheduling.NodeClaim, podErrors map[*corev1.Pod]error) {
	taken := make([]int, len(p.batch.shapes))
	take := func(pods packing.Pods) []*corev1.Pod {
		from := taken[pods.Shape]
		taken[pods.Shape] += pods.Count
		return slices.Concat(p.batch.shapes[pods.Shape].units[from:taken[pods.Shape]]...)
	}
	for _, node := range solution.Nodes {
		chosen := p.columns[node.InstanceType]
		claim := &corescheduling.NodeClaim{NodeClaimTemplate: chosen.group.template}
		claim.Requirements = maps.Clone(chosen.group.requirements)
		for _, pods := range node.Pods {
			claim.Pods = append(claim.Pods, take(pods)...)
			claim.Requirements.Add(p.batch.shapes[pods.Shape].requirements.Values()...)
		}
		// The launch takes the cheapest type that is available. A cheaper one than the solver's would exceed a bound.
		options := slices.DeleteFunc(p.optionsFor(node.Pods...), func(it *instanceType) bool {
			return it != chosen.instanceType && (it.price <= chosen.instanceType.price || !headroom.AllowsFallback(chosen.instanceType.usage, it.usage, len(solution.Nodes)))
		})
		claim.InstanceTypeOptions = coreInstanceTypes(options)
		overheads := lo.Map(options, func(it *instanceType, _ int) corev1.ResourceList { return it.overhead })
		claim.Spec.Resources.Requests = resources.Merge(resources.RequestsForPods(claim.Pods...), resources.MinResources(overheads...))
		claims = append(claims, claim)
	}
	podErrors = map[*corev1.Pod]error{}
	for _, pods := range solution.Unplaced {
		err := noHeadroom(headroom, p.optionsFor(packing.Pods{Shape: pods.Shape, Count: 1}))
		for _, pod := range take(pods) {
			podErrors[pod] = err
		}
	}
	return claims, podErrors
}
