package provisioning

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// liftReservations hides each reservation's taint from core's scheduler, which would otherwise
// launch another node for a new pod. It returns the provider IDs of the reserved nodes, by reservation.
func liftReservations(nodes state.StateNodes) map[string]string {
	reserved := map[string]string{}
	for _, node := range nodes {
		id := node.Labels()[v1alpha2.ReservationKey]
		if id == "" {
			continue
		}
		reserved[id] = node.ProviderID()
		if node.Registered() {
			node.Node.Spec.Taints = reservation.WithoutReservation(node.Node).Spec.Taints
		}
	}
	return reserved
}

// plannedNode is an existing node, with the pods that it was launched for and does not have yet.
type plannedNode struct {
	*corescheduling.ExistingNode

	missing reservation.PlannedPods
}

// placeAsPlanned puts pods on the nodes that an earlier round launched for them, and returns the other pods.
// Core's scheduler would put each on the first node that has room, and launch more nodes for those that are left.
func (p Planner) placeAsPlanned(ctx context.Context, scheduler *corescheduling.Scheduler, pods []*corev1.Pod, reserved map[string]string) ([]*corev1.Pod, error) {
	existing, err := core.ExistingNodes(ctx, scheduler)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(existing, func(node *corescheduling.ExistingNode) bool { return hasPlan(node.StateNode) }) {
		return pods, nil
	}
	shapes := make(map[*corev1.Pod]reservation.Shape, len(pods))
	for _, pod := range pods {
		shapes[pod] = reservation.ShapeOf(pod)
	}
	nodes, err := p.plannedNodes(ctx, existing, sets.New(slices.Collect(maps.Values(shapes))...), reserved)
	if err != nil {
		return nil, err
	}
	byProviderID := map[string]plannedNode{}
	byShape := map[reservation.Shape][]plannedNode{}
	for _, node := range nodes {
		byProviderID[node.ProviderID()] = node
		for shape := range node.missing {
			byShape[shape] = append(byShape[shape], node)
		}
	}
	place := func(pod *corev1.Pod, node plannedNode) bool {
		added := p.stack.AddToNode(ctx, node.ExistingNode, pod)
		if added {
			node.missing[shapes[pod]]--
		}
		return added
	}

	// Pods that have a toleration go first, so that no other pod of their shape takes their place.
	others := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(reservation.OfPod(pod), func(id string) bool {
			node, found := byProviderID[reserved[id]]
			return found && place(pod, node)
		})
	})
	return slices.DeleteFunc(others, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(byShape[shapes[pod]], func(node plannedNode) bool { return node.missing[shapes[pod]] > 0 && place(pod, node) })
	}), nil
}

func hasPlan(node *state.StateNode) bool {
	return node.Managed() && node.NodeClaim.Annotations[v1alpha2.AnnotationPlannedPods] != ""
}

// plannedNodes returns the nodes that are reserved, or were launched for one of these shapes.
func (p Planner) plannedNodes(
	ctx context.Context, existing []*corescheduling.ExistingNode, shapes sets.Set[reservation.Shape], reserved map[string]string,
) (nodes []plannedNode, _ error) {
	for _, node := range existing {
		if !hasPlan(node.StateNode) {
			continue
		}
		planned := reservation.Planned(node.NodeClaim.Annotations)
		_, isReserved := reserved[node.Labels()[v1alpha2.ReservationKey]]
		if len(planned) == 0 || !isReserved && !shapes.HasAny(slices.Collect(maps.Keys(planned))...) {
			continue
		}
		bound, err := node.StateNode.Pods(ctx, p.stack.Client)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name(), err)
		}
		nodes = append(nodes, plannedNode{ExistingNode: node, missing: planned.Without(bound)})
	}
	return nodes, nil
}
