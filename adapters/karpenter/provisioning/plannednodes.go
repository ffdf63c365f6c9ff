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
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// liftReservations hides each reservation's taint from core's scheduler, which would otherwise
// launch another node for a new pod. It returns the provider IDs of the reserved nodes, by reservation.
func liftReservations(nodes state.StateNodes) map[string]string {
	reserved := map[string]string{}
	for _, node := range nodes {
		id := reservation.OfNode(node)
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
	// Core gives out its existing nodes only as part of a result.
	empty, err := scheduler.Solve(injection.WithControllerName(ctx, "provisioner.planned"), nil)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(empty.ExistingNodes, func(node *corescheduling.ExistingNode) bool { return hasPlan(node.StateNode) }) {
		return pods, nil
	}
	shapes := make(map[*corev1.Pod]reservation.Shape, len(pods))
	for _, pod := range pods {
		shapes[pod] = reservation.ShapeOf(pod)
	}
	nodes, err := p.plannedNodes(ctx, empty.ExistingNodes, sets.New(slices.Collect(maps.Values(shapes))...), reserved)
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
		added := p.add(ctx, node.ExistingNode, pod)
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
		_, isReserved := reserved[reservation.OfNode(node.StateNode)]
		if len(planned) == 0 || !isReserved && !shapes.HasAny(slices.Collect(maps.Keys(planned))...) {
			continue
		}
		bound, err := node.StateNode.Pods(ctx, p.Client)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name(), err)
		}
		nodes = append(nodes, plannedNode{ExistingNode: node, missing: planned.Without(bound)})
	}
	return nodes, nil
}

// add reports false if core's rules do not allow the pod there. Core's scheduler then handles the pod, and reports any error.
func (p Planner) add(ctx context.Context, node *corescheduling.ExistingNode, pod *corev1.Pod) bool {
	if podutils.HasDRARequirements(pod) {
		return false
	}
	volumes, err := scheduling.GetVolumes(ctx, p.Client, pod)
	if err != nil {
		return false
	}
	volumeRequirements, err := corescheduling.NewVolumeTopology(p.Client).GetRequirements(ctx, pod)
	if err != nil {
		return false
	}
	required := scheduling.NewStrictPodRequirements(pod)
	data := &corescheduling.PodData{Requests: resources.RequestsForPods(pod), Requirements: required, StrictRequirements: required, VolumeRequirements: volumeRequirements}
	narrowed, _, err := node.CanAdd(ctx, pod, data, volumes, nil)
	if err != nil {
		return false
	}
	node.Add(ctx, pod, data, narrowed, volumes, nil)
	return true
}
