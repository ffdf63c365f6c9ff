package provisioning

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Repack replaces core's new NodeClaims with the cheapest that hold the same pods, and reserves them if placement matters.
// The pods that the bounds leave no node for get an error. nodes is those that count against the NodePools' limits.
// competing is running pods that may be evicted while the new nodes start.
func (p Planner) Repack(ctx context.Context, results corescheduling.Results, nodes state.StateNodes, competing ...*corev1.Pod) (corescheduling.Results, error) {
	if len(results.NewNodeClaims) == 0 {
		return results, nil
	}
	pools, err := p.poolsOf(ctx, results.NewNodeClaims)
	if err != nil {
		return results, err
	}
	r := repacking{client: p.Client, pools: pools, core: results.NewNodeClaims, bounds: p.boundsOf(ctx, pools, nodes)}
	packed, err := r.pack(ctx, func(*pool) bool { return true })
	if err == nil && !packed.satisfiesMinValues() {
		packed, err = r.pack(ctx, func(p *pool) bool { return !p.template.Requirements.HasMinValues() })
	}
	if err != nil {
		return results, err
	}

	placement := placementOf(packed.claims, results.ExistingNodes, competing, pools)
	if placement.needsTolerations() && !p.Patcher.CanPatch(ctx, placement.firstPool(), placement.realPods) {
		// Without reservations, small nodes can cost more than core's: a pod takes the room of another, which then needs a new node.
		packed, err = r.pack(ctx, func(*pool) bool { return false })
		if err != nil {
			return results, err
		}
	} else {
		placement.record()
	}
	results.NewNodeClaims = packed.claims
	maps.Copy(packed.podErrors, results.PodErrors)
	results.PodErrors = packed.podErrors
	return results, nil
}

type repacking struct {
	client client.Client
	pools  map[string]*pool
	core   []*corescheduling.NodeClaim
	bounds bounds
}

// outcome is the NodeClaims to create, and the pods that are left without one.
type outcome struct {
	claims    []*corescheduling.NodeClaim
	podErrors map[*corev1.Pod]error
}

// pack takes apart the NodeClaims of the NodePools that mayChange selects, and keeps the others. It changes none of core's.
func (r repacking) pack(ctx context.Context, mayChange func(*pool) bool) (outcome, error) {
	within := slices.Clone(r.bounds)
	result := outcome{podErrors: map[*corev1.Pod]error{}}
	b := newBatch(r.client, constraintsOf(podsOf(r.core)))
	for _, claim := range r.core {
		p := r.pools[claim.NodePoolName]
		options := p.optionsOf(claim)
		relaxed := claim.Annotations[karpv1.NodeClaimMinValuesRelaxedAnnotationKey] == "true"
		switch {
		case !nodepool.SettingsOf(p.NodePool).PackForPrice:
			result.claims = append(result.claims, claim)
			if len(options) > 0 {
				within.take(options...)
			}
		case usesDevices(claim) || relaxed || len(options) == 0 || !mayChange(p):
			result.keep(claim, options, within)
		default:
			if err := b.add(ctx, claim, p, options[0]); err != nil {
				return outcome{}, err
			}
		}
	}
	if len(b.claims) > 0 {
		result.solve(b, within)
	}
	return result, nil
}

// solve adds the cheapest NodeClaims for the batch.
func (o *outcome) solve(b *batch, within bounds) {
	problem := newProblem(b, within)
	solution := packing.Solve(problem.Problem)
	for _, node := range solution.Nodes {
		within.take(problem.columns[node.InstanceType].instanceType)
	}
	claims, podErrors := problem.nodeClaims(solution, within)
	if explanation := explain(b, solution); explanation != "" {
		for _, claim := range claims {
			annotate(claim, v1alpha2.AnnotationPacking, explanation)
		}
	}
	o.claims = append(o.claims, claims...)
	maps.Copy(o.podErrors, podErrors)
}

// keep adds one of core's NodeClaims with all its pods, if one of its instance types is within the bounds.
func (o *outcome) keep(claim *corescheduling.NodeClaim, options []*instanceType, within bounds) {
	allowed := slices.DeleteFunc(slices.Clone(options), func(it *instanceType) bool { return !within.allow(it) })
	if len(allowed) == 0 {
		for _, pod := range claim.Pods {
			o.podErrors[pod] = within.explain(options)
		}
		return
	}
	within.take(allowed...)
	kept := &corescheduling.NodeClaim{NodeClaimTemplate: claim.NodeClaimTemplate, Pods: claim.Pods}
	kept.InstanceTypeOptions = coreInstanceTypes(allowed)
	o.claims = append(o.claims, kept)
}

func (o *outcome) satisfiesMinValues() bool {
	return !slices.ContainsFunc(o.claims, func(claim *corescheduling.NodeClaim) bool {
		_, _, err := claim.InstanceTypeOptions.SatisfiesMinValues(claim.Requirements)
		return err != nil
	})
}

// explain returns "" if the solution is no different from core's.
func explain(b *batch, solution packing.Solution) string {
	var corePrice pricing.Rate
	for _, claim := range b.claims {
		corePrice += claim.instanceType.price
	}
	if len(solution.Unplaced) > 0 || solution.Price == corePrice {
		return ""
	}
	pods := 0
	for _, s := range b.shapes {
		pods += len(slices.Concat(s.units...))
	}
	currency := b.groups[0].currency
	return fmt.Sprintf("its batch of %d pods gets %s at %s, where stock Karpenter would launch %s at %s",
		pods, countNodes(len(solution.Nodes)), solution.Price.Format(currency), countNodes(len(b.claims)), corePrice.Format(currency))
}

func countNodes(count int) string {
	if count == 1 {
		return "1 node"
	}
	return fmt.Sprint(count, " nodes")
}

func podsOf(claims []*corescheduling.NodeClaim) (pods []*corev1.Pod) {
	for _, claim := range claims {
		pods = append(pods, claim.Pods...)
	}
	return pods
}

// annotate copies the map, which all the NodeClaims of a NodePool share.
func annotate(claim *corescheduling.NodeClaim, key, value string) {
	claim.Annotations = labels.Merge(claim.Annotations, labels.Set{key: value})
}
