package provisioning

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// placement is the new NodeClaims of a batch, with what decides whether they must be reserved.
type placement struct {
	pools map[string]*pool
	// claims leaves out those of NodePools with stock behaviour.
	claims []*corescheduling.NodeClaim
	// realPods is the pods of those NodeClaims, without the virtual pods of CapacityBuffers.
	realPods []*corev1.Pod
	// nodes and the shapes count earlier nodes too, if pods still wait for them, and the replacements that competing pods will get.
	nodes, shapes, realShapes int
}

func placementOf(claims []*corescheduling.NodeClaim, existing []*corescheduling.ExistingNode, competing []*corev1.Pod, pools map[string]*pool) placement {
	p := placement{pools: pools, nodes: len(claims)}
	for _, claim := range claims {
		if pools[claim.NodePoolName].packsForPrice {
			p.claims = append(p.claims, claim)
		}
	}
	p.realPods = slices.DeleteFunc(core.PodsOf(p.claims), core.IsVirtualPod)

	waiting := core.PodsOf(claims)
	for _, node := range existing {
		if len(node.Pods) > 0 && (!node.Initialized() || node.Labels()[v1alpha2.ReservationKey] != "") {
			p.nodes++
			waiting = append(waiting, node.Pods...)
		}
	}
	if len(competing) > 0 {
		p.nodes++
		waiting = append(waiting, competing...)
	}
	c := constraintsOf(waiting)
	shapes := sets.New[string]()
	realShapes := sets.New[string]()
	for _, pod := range waiting {
		description := describeResources(resources.RequestsForPods(pod)) + describeRequirements(scheduling.NewStrictPodRequirements(pod)) + c.describe(pod)
		if len(attractingTerms(pod)) > 0 {
			description += pod.Spec.Affinity.String()
		}
		shapes.Insert(description)
		if !core.IsVirtualPod(pod) {
			realShapes.Insert(description)
		}
	}
	p.shapes = len(shapes)
	p.realShapes = len(realShapes)
	return p
}

func (p placement) needsTolerations() bool {
	return len(p.realPods) > 0 && domain.PlacementMatters(p.nodes, p.realShapes)
}

func (p placement) firstPool() *karpv1.NodePool { return p.pools[p.claims[0].NodePoolName].NodePool }

// record writes the plan and the reservation on each NodeClaim that needs them.
func (p placement) record() {
	for _, claim := range p.claims {
		// Later rounds need the plan for virtual pods too, which kube-scheduler never sees.
		if domain.PlacementMatters(p.nodes, p.shapes) {
			core.Annotate(claim, v1alpha2.AnnotationPlannedPods, reservation.Plan(claim.Pods).Encode())
		}
		id := reservation.NewID()
		if p.needsTolerations() || p.needsRoomForDaemonSets(claim, id) {
			claim.Labels = labels.Merge(claim.Labels, labels.Set{v1alpha2.ReservationKey: id})
		}
	}
}

// needsRoomForDaemonSets is true if a DaemonSet starts its pod only once the node is usable. The pods of the other nodes may have taken its room by then.
func (p placement) needsRoomForDaemonSets(claim *corescheduling.NodeClaim, id string) bool {
	late := p.pools[claim.NodePoolName].daemons.BlockedBy(reservation.Taint(id))
	return len(p.realPods) > 0 && len(late) > 0 && domain.PlacementMatters(p.nodes, p.realShapes+len(late))
}

// assignments returns the pending pods that are planned for reserved nodes. names holds the name of each new NodeClaim, or "" if it was not created.
func assignments(results corescheduling.Results, names []string) (all []reservation.Assignment) {
	add := func(id string, annotations map[string]string, pods []*corev1.Pod) {
		if id == "" || annotations[v1alpha2.AnnotationPlannedPods] == "" {
			return
		}
		for _, pod := range pods {
			if pod.Spec.NodeName == "" && !core.IsVirtualPod(pod) {
				all = append(all, reservation.Assignment{Pod: pod, ID: id})
			}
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
