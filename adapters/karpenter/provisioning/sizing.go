package provisioning

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
)

// sizeForArrivals gives the emptiest new node of each NodePool the plan that is best for the pods to come. It returns any spare nodes for those.
// The NodeClaims are those of the solution's nodes, in their order. The headroom must already count them.
func (p problem) sizeForArrivals(
	solution packing.Solution, claims []*corescheduling.NodeClaim, existing []*corescheduling.ExistingNode, headroom packing.Headroom,
) (spares []*corescheduling.NodeClaim) {
	// Pods that wait now have the first right to what a bound leaves.
	if len(solution.Unplaced) > 0 {
		return nil
	}
	nodes := lo.Map(solution.Nodes, func(node packing.Node, i int) newNode { return newNode{node, p.columns[node.InstanceType], claims[i]} })
	for _, ofPool := range lo.PartitionBy(nodes, func(node newNode) *pool { return node.group.pool }) {
		pool := ofPool[0].group.pool
		if pool.load.Batches == 0 || pool.template.Requirements.HasMinValues() {
			continue
		}
		waiting := lo.FlatMap(ofPool, func(node newNode, _ int) []*corev1.Pod { return node.claim.Pods })
		s := sizer{problem: p, pool: pool, headroom: headroom, expectation: pool.load.After(poolload.RequestsOf(waiting...))}
		emptiest := slices.MinFunc(ofPool, func(a, b newNode) int { return cmp.Compare(a.worthShare(), b.worthShare()) })
		if !p.sharesFreely(emptiest) {
			continue
		}
		s.enlarge(emptiest)
		if spare, isWanted := s.spareNode(emptiest, s.freeRoom(ofPool, existing)); isWanted {
			spares = append(spares, spare)
		}
	}
	return spares
}

// sharesFreely is false if a pod of the node excludes others, or needs a device. More CPU and memory would hold no more pods like it.
func (p problem) sharesFreely(node newNode) bool {
	return !slices.ContainsFunc(node.packed.Pods, func(pods packing.Pods) bool {
		shape := p.batch.shapes[pods.Shape]
		// Only the names of extended resources have a domain.
		needsDevice := lo.SomeBy(lo.Keys(shape.requests), func(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") })
		return shape.constrained || needsDevice
	})
}

// newNode is one node of a solution.
type newNode struct {
	packed packing.Node
	column

	claim *corescheduling.NodeClaim
}

func (n newNode) worthShare() float64 {
	return n.group.load.Worth.Share(poolload.RequestsOf(n.claim.Pods...), n.instanceType.price)
}

// sizer buys room for the pods that one NodePool expects.
type sizer struct {
	problem     problem
	pool        *pool
	headroom    packing.Headroom
	expectation load.Expectation
}

// plansLike returns the plans that could run the node's pods, are not expensive, and are allowed.
func (s sizer) plansLike(node newNode, isAllowed func(*instanceType) bool) []offer.SizedPlan {
	return lo.FilterMap(s.problem.optionsFor(node.packed.Pods...), func(it *instanceType, _ int) (offer.SizedPlan, bool) {
		plan := it.sizedPlan()
		return plan, isAllowed(it) && !s.pool.load.Worth.IsExpensive(plan)
	})
}

func (s sizer) enlarge(node newNode) {
	needed := node.instanceType
	larger := s.plansLike(node, func(it *instanceType) bool {
		return it.price > needed.price && s.headroom.AllowsExchange(needed.usage, it.usage)
	})
	sizing, isLarger := s.expectation.Size(poolload.RequestsOf(node.claim.Pods...), needed.sizedPlan(), larger, s.pool.load.Worth)
	if isLarger {
		s.headroom.Exchange(needed.usage, s.pool.byName[sizing.Plan.Name].usage)
		s.apply(sizing, node.claim, fmt.Sprintf("larger than the %s at %s that its pods need", needed.Name, needed.price.Format(s.pool.currency)))
	}
}

// spareNode returns a NodeClaim with no pods. A bound that is near is left to the pods that really come.
func (s sizer) spareNode(like newNode, free offer.Size) (_ *corescheduling.NodeClaim, isWanted bool) {
	plans := s.plansLike(like, func(it *instanceType) bool { return s.headroom.IsAmpleFor(it.usage) })
	sizing, isWanted := s.expectation.SpareNode(free, plans, s.pool.load.Worth)
	if !isWanted {
		return nil, false
	}
	claim := &corescheduling.NodeClaim{NodeClaimTemplate: like.group.template}
	claim.Requirements = maps.Clone(like.group.requirements)
	s.headroom.Take(s.pool.byName[sizing.Plan.Name].usage)
	s.apply(sizing, claim, "no pod waits for it yet")
	return claim, true
}

// apply leaves the NodeClaim no other plan. If that one is sold out, the next round plans again from what the pods need.
func (s sizer) apply(sizing load.Sizing, claim *corescheduling.NodeClaim, why string) {
	chosen := s.pool.byName[sizing.Plan.Name]
	claim.InstanceTypeOptions = coreInstanceTypes([]*instanceType{chosen})
	claim.Spec.Resources.Requests = resources.Merge(resources.RequestsForPods(claim.Pods...), chosen.overhead)
	core.Annotate(claim, v1alpha2.AnnotationExpectedPods, fmt.Sprintf("%s; it has room for %s, going by the NodePool's recent arrivals",
		why, advice.Counted(int(sizing.Expected.Pods), "expected pod")))
}

// freeRoom is what the expected pods could use of the NodePool's nodes, once the batch has been placed.
func (s sizer) freeRoom(added []newNode, existing []*corescheduling.ExistingNode) (free offer.Size) {
	for _, node := range added {
		room := s.pool.byName[node.claim.InstanceTypeOptions[0].Name].sizedPlan().Allocatable
		free = free.Plus(s.expectation.Fill(room.Minus(poolload.RequestsOf(node.claim.Pods...))))
	}
	for _, node := range existing {
		if node.Labels()[karpv1.NodePoolLabelKey] == s.pool.Name {
			free = free.Plus(s.expectation.Fill(instancetype.Size(node.Available()).Minus(poolload.RequestsOf(node.Pods...))))
		}
	}
	return free
}

// sizedPlan has the room that the DaemonSets leave.
func (it *instanceType) sizedPlan() offer.SizedPlan {
	return offer.SizedPlan{Name: it.Name, Allocatable: poolload.RoomOf(it.Allocatable(), it.overhead), Price: it.price}
}
