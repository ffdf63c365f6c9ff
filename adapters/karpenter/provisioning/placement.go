package provisioning

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// reserve returns the draft's results with their reservations. It packs again if some namespace turns out to refuse patches.
func (p Planner) reserve(ctx context.Context, d draft, competing []*corev1.Pod) (_ corescheduling.Results, err error) {
	if len(d.packed.NewNodeClaims) == 0 {
		return d.packed, nil
	}
	placement := placementOf(d, competing)
	d.refusals = p.refusalsFor(ctx, placement)
	if len(d.refusals) > 0 {
		d, err = p.pack(ctx, d)
		placement = placementOf(d, competing)
	}
	placement.record()
	return d.packed, err
}

// Reserve is for replacements that stay as core has planned them.
func (p Planner) Reserve(ctx context.Context, replacements []*corescheduling.NodeClaim) error {
	pools, err := p.poolsOf(ctx, replacements)
	if err != nil {
		return err
	}
	placement := placementOf(draft{packed: corescheduling.Results{NewNodeClaims: replacements}, pools: pools}, nil)
	placement.refusals = p.refusalsFor(ctx, placement)
	placement.record()
	return nil
}

func (p Planner) refusalsFor(ctx context.Context, placement placement) sets.Set[string] {
	patchable := lo.Filter(placement.realPods, func(pod *corev1.Pod, _ int) bool { return placement.isPatchable(pod) })
	mayReserve := placement.matters() || slices.ContainsFunc(patchable, placement.isDisplaced) || slices.ContainsFunc(placement.claims, placement.mayBeRestricted)
	if len(patchable) == 0 || !mayReserve {
		return nil
	}
	return p.refusals(ctx, placement.pools[placement.claims[0].NodePoolName].NodePool, patchable)
}

// placement is the new NodeClaims of a batch, with what decides whether they must be reserved.
type placement struct {
	demand

	pools map[string]*pool
	// claims leaves out those of NodePools with stock behaviour.
	claims []*corescheduling.NodeClaim
	// realPods is the pods of those NodeClaims, without the virtual pods of CapacityBuffers.
	realPods []*corev1.Pod
	// nodes and the shapes count earlier nodes too, if pods still wait for them. All competing pods count as one more node.
	nodes, shapes, realShapes int
	prefersSpread             bool
}

func placementOf(d draft, competing []*corev1.Pod) placement {
	p := placement{demand: d.demand, pools: d.pools, nodes: len(d.packed.NewNodeClaims)}
	for _, claim := range d.packed.NewNodeClaims {
		if d.pools[claim.NodePoolName].packsForPrice {
			p.claims = append(p.claims, claim)
		}
	}
	p.realPods = slices.DeleteFunc(core.PodsOf(p.claims), core.IsVirtualPod)
	p.prefersSpread = slices.ContainsFunc(p.realPods, topology.PrefersSpread)

	waiting := core.PodsOf(d.packed.NewNodeClaims)
	for _, node := range d.packed.ExistingNodes {
		if len(node.Pods) > 0 && (!node.Initialized() || isReserved(node.StateNode)) {
			p.nodes++
			waiting = append(waiting, node.Pods...)
		}
	}
	if competing := slices.Concat(competing, backlogOf(d.packed)); len(competing) > 0 {
		p.nodes++
		waiting = append(waiting, competing...)
	}
	c := constraintsOf(waiting)
	shapes := sets.New[string]()
	realShapes := sets.New[string]()
	for _, pod := range waiting {
		description := fmt.Sprint(c.describeNeeds(pod), d.rankOf(pod))
		shapes.Insert(description)
		if !core.IsVirtualPod(pod) {
			realShapes.Insert(description)
		}
	}
	p.shapes = len(shapes)
	p.realShapes = len(realShapes)
	return p
}

// backlogOf returns the pods that get no node, and could take the room on one of the new ones.
func backlogOf(results corescheduling.Results) []*corev1.Pod {
	return lo.Filter(lo.Keys(results.PodErrors), func(pod *corev1.Pod, _ int) bool {
		requests := resources.RequestsForPods(pod)
		return slices.ContainsFunc(results.NewNodeClaims, func(claim *corescheduling.NodeClaim) bool {
			_, isRepelled := podspec.UntoleratedTaint(pod, claim.Spec.Taints)
			return !isRepelled && resources.Fits(requests, claim.InstanceTypeOptions[0].Allocatable())
		})
	})
}

// matters is also true for pods that are alike and prefer to be apart. They would all be bound to the first node that starts.
func (p placement) matters() bool {
	return domain.PlacementMatters(p.nodes, p.realShapes) || p.nodes > 1 && p.prefersSpread
}

// record writes the plan and the reservation on each NodeClaim that needs them.
func (p placement) record() {
	anyPatchable := slices.ContainsFunc(p.realPods, p.isPatchable)
	for _, claim := range p.claims {
		isNeeded := p.matters() || slices.ContainsFunc(claim.Pods, p.isDisplaced)
		if p.mayBeRestricted(claim) {
			core.Annotate(claim, v1alpha2.AnnotationExpensivePlan, claim.InstanceTypeOptions[0].Name)
			// The reservation keeps other pods away until the restriction begins.
			isNeeded = isNeeded || slices.ContainsFunc(claim.Pods, snapshot.StartsUnmovable)
		}
		// Later rounds need the plan for virtual pods too, which kube-scheduler never sees.
		if isNeeded || domain.PlacementMatters(p.nodes, p.shapes) {
			core.Annotate(claim, v1alpha2.AnnotationPlannedPods, reservation.Plan(claim.Pods).Encode())
		}
		id := reservation.NewID()
		needsReservation := isNeeded && anyPatchable || p.needsRoomForDaemonSets(claim, id)
		if !needsReservation || slices.ContainsFunc(claim.Pods, podspec.HasOtherScheduler) {
			continue
		}
		claim.Labels = labels.Merge(claim.Labels, labels.Set{v1alpha2.ReservationKey: id})
		if isNeeded && !p.matters() {
			core.Annotate(claim, v1alpha2.AnnotationReservationHold, string(domain.NearLimits))
		}
	}
}

// mayBeRestricted is true for an expensive node whose pods can all be given a toleration.
func (p placement) mayBeRestricted(claim *corescheduling.NodeClaim) bool {
	pool := p.pools[claim.NodePoolName]
	if !pool.load.RestrictsExpensive {
		return false
	}
	it := pool.byName[claim.InstanceTypeOptions[0].Name]
	needsOrdinaryNode := func(pod *corev1.Pod) bool {
		return !p.isPatchable(pod) || core.IsVirtualPod(pod) || podutils.HasDRARequirements(pod)
	}
	return it != nil && pool.isExpensive(it) && !slices.ContainsFunc(claim.Pods, needsOrdinaryNode)
}

// needsRoomForDaemonSets is true if a DaemonSet starts its pod only once the node is usable. The pods of the other nodes may have taken its room by then.
func (p placement) needsRoomForDaemonSets(claim *corescheduling.NodeClaim, id string) bool {
	daemons := p.pools[claim.NodePoolName].daemons
	late := daemons.BlockedBy(reservation.Taint(id))
	if len(p.realPods) == 0 || len(late) == 0 || !domain.PlacementMatters(p.nodes, p.realShapes+len(late)) {
		return false
	}
	if p.realShapes > 1 {
		return true
	}
	it := claim.InstanceTypeOptions[0]
	free := resources.Subtract(it.Allocatable(), daemons.OfInstanceType(it).Requests())
	lateRequests := late.OfInstanceType(it).Requests()
	var rooms []domain.Room
	for name, request := range resources.RequestsForPods(p.realPods[0]) {
		rooms = append(rooms, domain.Room{Free: new(free[name]).MilliValue(), Late: new(lateRequests[name]).MilliValue(), Pod: request.MilliValue()})
	}
	return domain.HoldsOneMoreWithoutLatePods(rooms)
}

// assignments returns the pending pods that are planned for reserved nodes. names holds the name of each new NodeClaim, or "" if it was not created.
func assignments(results corescheduling.Results, names []string) (all []reservation.Assignment) {
	add := func(id string, annotations map[string]string, pods []*corev1.Pod) {
		if id != "" && annotations[v1alpha2.AnnotationPlannedPods] != "" {
			all = append(all, assignmentsTo(id, pods)...)
		}
	}
	for _, node := range results.ExistingNodes {
		add(node.Labels()[v1alpha2.ReservationKey], node.Annotations(), node.Pods)
	}
	for i, name := range names {
		if claim := results.NewNodeClaims[i]; name != "" {
			add(claim.Labels[v1alpha2.ReservationKey], claim.Annotations, claim.Pods)
		}
	}
	return all
}

// assignmentsTo leaves out the pods that are not pending.
func assignmentsTo(id string, pods []*corev1.Pod) []reservation.Assignment {
	return lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (reservation.Assignment, bool) {
		return reservation.Assignment{Pod: pod, ID: id}, pod.Spec.NodeName == "" && !core.IsVirtualPod(pod)
	})
}
