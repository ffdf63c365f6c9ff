package provisioning

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// liftReservations hides the taints of reservations from core's scheduler, which would otherwise launch another node for a new pod.
func liftReservations(nodes state.StateNodes) {
	for _, node := range nodes {
		if node.Managed() && node.Registered() {
			node.Node.Spec.Taints = reservation.TaintsAfterRelease(node.Node)
		}
	}
}

// plannedNode is an existing node, with the pods that it was launched for and does not have yet.
type plannedNode struct {
	*corescheduling.ExistingNode

	missing reservation.PlannedPods
}

func (n plannedNode) reservation() string { return n.Labels()[v1alpha2.ReservationKey] }

// isKeptForAMove is true for a replacement that is still reserved.
func (n plannedNode) isKeptForAMove() bool {
	return n.reservation() != "" && len(nodeclaim.Replaces(n.NodeClaim)) > 0
}

// placer puts the pods of one batch on existing nodes.
type placer struct {
	stack  *core.Stack
	shapes map[*corev1.Pod]reservation.Shape
}

// placeOnExistingNodes puts pods on the nodes that an earlier round launched for them, and returns the other pods.
// Core's scheduler would put each on the first node that has room, and launch more nodes for those that are left.
func (r round) placeOnExistingNodes(ctx context.Context, existing []*corescheduling.ExistingNode, pods []*corev1.Pod) ([]*corev1.Pod, error) {
	withPlan := lo.Filter(existing, func(node *corescheduling.ExistingNode, _ int) bool { return hasPlan(node.StateNode) })
	if len(withPlan) == 0 && !r.ranksFirst {
		return pods, nil
	}
	p := placer{stack: r.stack, shapes: make(map[*corev1.Pod]reservation.Shape, len(pods))}
	for _, pod := range pods {
		p.shapes[pod] = reservation.ShapeOf(pod)
	}
	planned, err := p.plannedNodes(ctx, withPlan)
	if err != nil {
		return nil, err
	}
	replacements, launched := lo.FilterReject(planned, func(node plannedNode, _ int) bool { return node.isKeptForAMove() })
	pods = p.fillReplacements(ctx, replacements, slices.Concat(r.byRank(pods)...))
	if !r.ranksFirst {
		return p.placeAsPlanned(ctx, launched, pods), nil
	}
	var others []*corev1.Pod
	for _, ofRank := range r.byRank(pods) {
		others = append(others, p.placeAnywhere(ctx, existing, p.placeAsPlanned(ctx, launched, ofRank))...)
	}
	return others, nil
}

func hasPlan(node *state.StateNode) bool {
	return node.Managed() && node.NodeClaim.Annotations[v1alpha2.AnnotationPlannedPods] != ""
}

// plannedNodes returns the nodes that are reserved, or were launched for one of the batch's shapes.
func (p placer) plannedNodes(ctx context.Context, withPlan []*corescheduling.ExistingNode) (nodes []plannedNode, _ error) {
	inBatch := lo.Invert(p.shapes)
	for _, existing := range withPlan {
		node := plannedNode{ExistingNode: existing, missing: reservation.Planned(existing.NodeClaim.Annotations)}
		isWanted := lo.SomeBy(lo.Keys(node.missing), func(shape reservation.Shape) bool { return inBatch[shape] != nil })
		if len(node.missing) == 0 || node.reservation() == "" && !isWanted {
			continue
		}
		bound, err := existing.StateNode.Pods(ctx, p.stack.Client)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name(), err)
		}
		node.missing = node.missing.Without(bound)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// fillReplacements gives a reserved replacement its own pods, and no others. Some of its pods may not be in the batch,
// as when a PodDisruptionBudget holds them. And it must be empty if its move is given up.
func (p placer) fillReplacements(ctx context.Context, replacements []plannedNode, pods []*corev1.Pod) []*corev1.Pod {
	if len(replacements) == 0 {
		return pods
	}
	awaited := lo.Reject(replacements, func(node plannedNode, _ int) bool { return p.stack.IsAbandoned(node.NodeClaim) })
	// Its own pods have not been evicted yet, or are the newest. Others of their workload may have lost another node.
	moving, pending := lo.FilterReject(pods, func(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName != "" })
	slices.SortStableFunc(pending, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	others := sets.New(p.placeAsPlanned(ctx, awaited, slices.Concat(moving, pending))...)
	for _, node := range replacements {
		core.CloseNode(ctx, node.ExistingNode)
	}
	return lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return others.Has(pod) })
}

func (p placer) placeAsPlanned(ctx context.Context, nodes []plannedNode, pods []*corev1.Pod) []*corev1.Pod {
	byReservation := lo.KeyBy(nodes, plannedNode.reservation)
	byShape := map[reservation.Shape][]plannedNode{}
	for _, node := range nodes {
		for shape := range node.missing {
			byShape[shape] = append(byShape[shape], node)
		}
	}
	place := func(pod *corev1.Pod, node plannedNode) bool {
		added := p.stack.AddToNode(ctx, node.ExistingNode, pod)
		if added {
			node.missing[p.shapes[pod]]--
		}
		return added
	}

	// Pods that have a toleration go first, so that no other pod of their shape takes their place.
	others := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(reservation.OfPod(pod), func(id string) bool {
			node, found := byReservation[id]
			return found && place(pod, node)
		})
	})
	return slices.DeleteFunc(others, func(pod *corev1.Pod) bool {
		shape := p.shapes[pod]
		return slices.ContainsFunc(byShape[shape], func(node plannedNode) bool { return node.missing[shape] > 0 && place(pod, node) })
	})
}

// placeAnywhere gives each pod the first node that has room. It leaves the pods that share a volume to core's scheduler.
func (p placer) placeAnywhere(ctx context.Context, nodes []*corescheduling.ExistingNode, pods []*corev1.Pod) []*corev1.Pod {
	// full counts, for each shape, the nodes that have already refused one of its pods.
	full := map[reservation.Shape]int{}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		if pod.Labels[labelSharers] != "" {
			return false
		}
		for shape := p.shapes[pod]; full[shape] < len(nodes); full[shape]++ {
			if p.stack.AddToNode(ctx, nodes[full[shape]], pod) {
				return true
			}
		}
		return false
	})
}
