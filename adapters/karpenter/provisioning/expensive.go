package provisioning

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/steering"
)

// isExpensive reports whether the NodePool keeps pods that cannot be moved off this instance type, unless it suits them.
func (p *pool) isExpensive(it *instanceType) bool {
	return p.load.RestrictsExpensive && p.load.Worth.IsExpensive(it.sizedPlan())
}

// ownPrice is that of the cheapest available instance type that holds these pods alone. It reports false if there is none.
func (p *pool) ownPrice(requests corev1.ResourceList, requirements scheduling.Requirements) (_ pricing.Rate, found bool) {
	key := describeResources(requests) + describeRequirements(requirements)
	cheapest, isKnown := p.cheapestFor[key]
	if !isKnown {
		cheapest, _ = lo.Find(p.instanceTypes, func(it *instanceType) bool {
			return it.Requirements.Intersects(requirements) == nil && it.holds(requests)
		})
		p.cheapestFor[key] = cheapest
	}
	if cheapest == nil {
		return 0, false
	}
	return cheapest.price, true
}

// suits reports whether a pod may run on an expensive node of this price. One that wants to be with other pods always may.
func (p *pool) suits(pod *corev1.Pod, price pricing.Rate) bool {
	if !snapshot.MayKeepItsNode(pod) || len(topology.Attracting(pod)) > 0 {
		return true
	}
	own, found := p.ownPrice(resources.RequestsForPods(pod), scheduling.NewPodRequirements(pod))
	return !found || steering.Suits(price, own)
}

// withoutUnsuited returns the problem with no pod allowed on an expensive instance type that does not suit it.
// One pod that cannot be moved decides for its whole shape, because those pods take each other's place.
// It reports false if that changes nothing. A NodePool's first batch is packed for price alone.
func (p problem) withoutUnsuited() (_ problem, isChanged bool) {
	p.Shapes = slices.Clone(p.Shapes)
	for i, s := range p.batch.shapes {
		if s.group.load.Batches == 0 || !slices.ContainsFunc(slices.Concat(s.units...), snapshot.MayKeepItsNode) {
			continue
		}
		own, found := s.group.ownPrice(resources.RequestsForPods(s.units[0]...), s.requirements)
		p.Shapes[i].Allowed = slices.Clone(p.Shapes[i].Allowed)
		for j, c := range p.columns {
			if found && p.Shapes[i].Allowed[j] && !steering.Suits(c.instanceType.price, own) && c.group.isExpensive(c.instanceType) {
				p.Shapes[i].Allowed[j] = false
				isChanged = true
			}
		}
	}
	return p, isChanged
}

// restrictions holds the plan of each expensive node that has the hard taint, or may get it when its reservation ends. The keys name NodeClaims.
type restrictions map[string]string

// restrictionsOf must be called before the reservations are lifted.
func restrictionsOf(nodes state.StateNodes) restrictions {
	all := restrictions{}
	for _, node := range nodes {
		plan := reservation.ExpensivePlan(node.Labels(), node.Annotations())
		if plan != "" && node.Managed() && (isReserved(node) || node.Node != nil && reservation.IsRestricted(node.Node)) {
			all[node.NodeClaim.Name] = plan
		}
	}
	return all
}

func isReserved(node *state.StateNode) bool { return reservation.IsReserved(node.Labels()) }

// planOf returns "" for a node that is not restricted.
func (r restrictions) planOf(node *state.StateNode) string {
	if !node.Managed() {
		return ""
	}
	return r[node.NodeClaim.Name]
}

// taintsOf returns the list that core's scheduler reads.
func taintsOf(node *state.StateNode) *[]corev1.Taint {
	if node.Registered() {
		return &node.Node.Spec.Taints
	}
	return &node.NodeClaim.Spec.Taints
}

// scheduleRestricted shows core's scheduler the taints of the restricted nodes, and a toleration on each pod that may run there.
// Neither is left in the results.
func (r round) scheduleRestricted(ctx context.Context, batch core.Batch) (corescheduling.Results, error) {
	restricted := lo.Filter(batch.Nodes, func(node *state.StateNode, _ int) bool { return r.restrictions.planOf(node) != "" })
	if len(restricted) == 0 {
		return r.schedule(ctx, batch, r.placeOnExistingNodes)
	}
	batch.Pods = r.withTolerations(ctx, batch.Pods, restricted)
	for _, node := range restricted {
		*taintsOf(node) = append(slices.Clone(*taintsOf(node)), reservation.Taint(r.restrictions.planOf(node)))
	}
	scheduled, err := r.schedule(ctx, batch, r.placeOnExistingNodes)
	// The results may hold copies of the nodes.
	for _, node := range scheduled.ExistingNodes {
		restricted = append(restricted, node.StateNode)
	}
	for _, node := range restricted {
		*taintsOf(node) = slices.DeleteFunc(*taintsOf(node), func(taint corev1.Taint) bool { return taint.Key == v1alpha2.ReservationKey })
	}
	pods := slices.Concat(core.PodsOf(scheduled.NewNodeClaims), core.PodsOn(scheduled.ExistingNodes))
	for _, pod := range slices.AppendSeq(pods, maps.Keys(scheduled.PodErrors)) {
		// Core shares its virtual pods, which must not be written to.
		if slices.ContainsFunc(pod.Spec.Tolerations, isSimulated) {
			pod.Spec.Tolerations = slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), isSimulated)
		}
	}
	return scheduled, err
}

// simulatedToleration has no effect, unlike one that a pod is really given.
func simulatedToleration(plan string) corev1.Toleration {
	return corev1.Toleration{Key: v1alpha2.ReservationKey, Operator: corev1.TolerationOpEqual, Value: plan}
}

func isSimulated(t corev1.Toleration) bool { return t == simulatedToleration(t.Value) }

// restrictedPlan is the restricted nodes of one plan in one NodePool.
type restrictedPlan struct {
	name  string
	price pricing.Rate
	// pool is nil if the NodePool is gone or broken. That must not stop the others, so every pod then suits the plan.
	pool *pool
	// planned holds the pods that the nodes are still reserved for. A later pod of their shape has no such right.
	planned reservation.PlannedPods
}

func (r round) restrictedPlans(ctx context.Context, restricted state.StateNodes) (plans []restrictedPlan) {
	for name, ofPool := range lo.GroupBy(restricted, func(node *state.StateNode) string { return node.Labels()[karpv1.NodePoolLabelKey] }) {
		pools, _ := r.poolsNamed(ctx, []string{name})
		for plan, nodes := range lo.GroupBy(ofPool, r.restrictions.planOf) {
			described := restrictedPlan{name: plan, price: nodeclaim.Rate(nodes[0].NodeClaim), pool: pools[name], planned: reservation.PlannedPods{}}
			for _, node := range nodes {
				if isReserved(node) {
					maps.Copy(described.planned, reservation.Planned(node.NodeClaim.Annotations))
				}
			}
			plans = append(plans, described)
		}
	}
	return plans
}

// withTolerations returns copies. A pod may run on a restricted node if it can be patched, and the node suits it or is reserved for it.
// The room that a CapacityBuffer keeps must take a pod at once, so that is never on such a node.
func (r round) withTolerations(ctx context.Context, pods []*corev1.Pod, restricted state.StateNodes) []*corev1.Pod {
	plans := r.restrictedPlans(ctx, restricted)
	mayBePatched := func(pod *corev1.Pod, _ int) bool { return !core.IsVirtualPod(pod) && r.isPatchable(pod) }
	if plan, found := lo.Find(plans, func(plan restrictedPlan) bool { return plan.pool != nil }); found {
		r.demand.refusals = r.Planner.refusals(ctx, plan.pool.NodePool, lo.Filter(pods, mayBePatched))
	}
	return lo.Map(pods, func(original *corev1.Pod, i int) *corev1.Pod {
		if !mayBePatched(original, i) {
			return original
		}
		pod := new(*original)
		shape := reservation.ShapeOf(pod)
		for _, plan := range plans {
			if plan.pool == nil || plan.planned[shape] > 0 || plan.pool.suits(pod, plan.price) {
				pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), simulatedToleration(plan.name))
			}
		}
		return pod
	})
}

// assignments returns the pending pods that are planned for the nodes that have the hard taint now.
func (r restrictions) assignments(results corescheduling.Results) (all []reservation.Assignment) {
	for _, node := range results.ExistingNodes {
		if plan := r.planOf(node.StateNode); plan != "" && !isReserved(node.StateNode) {
			all = append(all, assignmentsTo(plan, node.Pods)...)
		}
	}
	return all
}
