package disruption

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
)

// openNode is a node that stays, as kube-scheduler sees it.
type openNode struct {
	name      string
	labels    map[string]string
	taints    []corev1.Taint
	available corev1.ResourceList
}

func (n openNode) takes(pod *corev1.Pod) bool {
	return podspec.FitsOn(pod, n.labels, n.taints, n.available)
}

// takesAPartOf finds a pod that could be bound to the node first, although the others of its tie have no room there.
func (n openNode) takesAPartOf(ties []topology.Tie) (_ *corev1.Pod, found bool) {
	for _, tie := range ties {
		pod, found := lo.Find(tie, func(pod *corev1.Pod) bool { return topology.MayGoFirst(pod) && n.takes(pod) })
		if found && !resources.Fits(resources.RequestsForPods(tie...), n.available) {
			return pod, true
		}
	}
	return nil, false
}

func (l landing) stayingNodes(command *coredisruption.Command) (nodes []openNode) {
	leaving := command.SourceNodeNames()
	for node := range l.stack.Cluster.Nodes() {
		if node.Node != nil && !node.MarkedForDeletion() && !slices.Contains(leaving, node.Name()) {
			nodes = append(nodes, openNode{node.Name(), node.Labels(), node.Taints(), node.Available()})
		}
	}
	return nodes
}

// move is the pods of one command, and the nodes that kube-scheduler could give them besides the replacements.
type move struct {
	client  client.Client
	command *coredisruption.Command
	leaving []*corev1.Pod
	staying []openNode
}

// mayPart names a pod that could be bound to a node which the pods that it needs do not follow it to.
func (m move) mayPart(ctx context.Context) (string, error) {
	for _, neighbours := range lo.PartitionBy(m.leaving, func(pod *corev1.Pod) string { return pod.Spec.NodeName }) {
		byVolume, err := topology.ByVolume(ctx, m.client, neighbours)
		if err != nil {
			return "", err
		}
		byVolume = slices.DeleteFunc(byVolume, topology.Tie.IsHeldByAffinity)
		byAffinity := topology.ByAffinity(neighbours, topology.Required)
		for _, node := range m.staying {
			// kube-scheduler knows nothing of a shared volume.
			if pod, found := lo.Find(slices.Concat(byVolume...), node.takes); found {
				return nameOf(pod), nil
			}
			if pod, found := node.takesAPartOf(byAffinity); found {
				return nameOf(pod), nil
			}
		}
	}
	return "", nil
}

// crowding names a pod that the plan leaves less spread, and one that a node outside the plan would.
func (m move) crowding(ctx context.Context) (planned, possible string, _ error) {
	spreading := lo.Filter(m.leaving, func(pod *corev1.Pod, _ int) bool { return topology.PrefersSpread(pod) })
	if len(spreading) == 0 {
		return "", "", nil
	}
	all, err := kube.ListPods(ctx, m.client)
	onNode := lo.GroupBy(slices.DeleteFunc(all, func(pod *corev1.Pod) bool { return !podutils.IsActive(pod) }), func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	neighbours := m.plannedNeighbours(onNode)
	for _, pod := range spreading {
		before := onNode[pod.Spec.NodeName]
		if topology.IsLessSpread(pod, before, neighbours[pod.UID]) {
			planned = nameOf(pod)
		}
		isCrowded := func(node openNode) bool {
			return node.takes(pod) && topology.IsLessSpread(pod, before, onNode[node.name])
		}
		if len(m.command.Replacements) > 0 && slices.ContainsFunc(m.staying, isCrowded) {
			possible = nameOf(pod)
		}
	}
	return planned, possible, err
}

// plannedNeighbours returns all the pods of the node that each pod is planned for.
func (m move) plannedNeighbours(onNode map[string][]*corev1.Pod) map[types.UID][]*corev1.Pod {
	neighbours := map[types.UID][]*corev1.Pod{}
	add := func(planned, present []*corev1.Pod) {
		all := slices.Concat(planned, present)
		for _, pod := range planned {
			neighbours[pod.UID] = all
		}
	}
	for _, node := range m.command.Results.ExistingNodes {
		add(node.Pods, onNode[node.Name()])
	}
	for _, claim := range claimsOf(m.command) {
		add(claim.Pods, nil)
	}
	return neighbours
}
