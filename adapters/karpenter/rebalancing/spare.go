package rebalancing

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// room is a place where kube-scheduler could bind an evicted pod.
type room struct {
	free   offer.Size
	allows func(*corev1.Pod) bool
}

func roomOn(node *state.StateNode) room {
	available := node.Available()
	return room{instancetype.Size(available), func(pod *corev1.Pod) bool { return podspec.FitsOn(pod, node.Labels(), node.Taints(), available) }}
}

// roomOnNew takes the new node to be open to every pod of its move.
func roomOnNew(claim *corescheduling.NodeClaim) room {
	overhead := instancetype.Size(claim.Spec.Resources.Requests).Minus(poolload.RequestsOf(claim.Pods...))
	return room{instancetype.Size(claim.InstanceTypeOptions[0].Allocatable()).Minus(overhead), func(*corev1.Pod) bool { return true }}
}

// sureOfRoom returns the pods that find one of the rooms, in whatever order they are bound.
func sureOfRoom(pods []*corev1.Pod, rooms []room) []*corev1.Pod {
	if len(rooms) == 0 {
		return nil
	}
	byShape := map[reservation.Shape]rebalance.Evicted{}
	evicted := lo.Map(pods, func(pod *corev1.Pod, _ int) rebalance.Evicted {
		shape := reservation.ShapeOf(pod)
		if _, isKnown := byShape[shape]; !isKnown {
			requests := poolload.RequestsOf(pod)
			allowed := lo.Map(rooms, func(r room, _ int) bool { return r.free.Holds(requests) && r.allows(pod) })
			byShape[shape] = rebalance.Evicted{Shape: string(shape), Requests: requests, Allowed: allowed}
		}
		return byShape[shape]
	})
	left := rebalance.MayFindNoRoom(evicted, lo.Map(rooms, func(r room, _ int) offer.Size { return r.free }))
	return lo.Filter(pods, func(_ *corev1.Pod, i int) bool {
		left[evicted[i].Shape]--
		return left[evicted[i].Shape] < 0
	})
}

// mayStrand reports whether a pod of one of core's plans could be left with no room, although all of them fit.
func mayStrand(leaving []string, plan corescheduling.Results) bool {
	var rooms []room
	var pods []*corev1.Pod
	for _, node := range plan.ExistingNodes {
		rooms = append(rooms, roomOn(node.StateNode))
		pods = append(pods, node.Pods...)
	}
	for _, claim := range plan.NewNodeClaims {
		rooms = append(rooms, roomOnNew(claim))
		pods = append(pods, claim.Pods...)
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !slices.Contains(leaving, pod.Spec.NodeName) })
	return len(sureOfRoom(pods, rooms)) < len(pods)
}
