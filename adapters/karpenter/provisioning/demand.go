package provisioning

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
)

// demand is what is known about the pods of a batch besides their specs.
type demand struct {
	// displaced holds the pending pods that take the place of pods that have lost their node.
	displaced sets.Set[types.UID]
	// refusals holds the namespaces in which no pod can be patched.
	refusals sets.Set[string]
}

// isDisplaced includes a pod that is still on the node that it must leave.
func (d demand) isDisplaced(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" || d.displaced.Has(pod.UID)
}

func (d demand) isPatchable(pod *corev1.Pod) bool {
	return reservation.IsPatchable(pod) && !d.refusals.Has(pod.Namespace)
}

func (d demand) rankOf(pod *corev1.Pod) packing.Rank {
	return packing.RankOf(corev1helpers.PodPriority(pod), d.isDisplaced(pod))
}

// ranksOf must be given a pod.
func (d demand) ranksOf(pods []*corev1.Pod) (lowest, highest packing.Rank) {
	ranks := lo.Map(pods, func(pod *corev1.Pod, _ int) packing.Rank { return d.rankOf(pod) })
	return slices.Min(ranks), slices.Max(ranks)
}

func (d demand) highestRankOf(pods []*corev1.Pod) packing.Rank {
	_, highest := d.ranksOf(pods)
	return highest
}

// byRank returns the pods of each rank, the highest first.
func (d demand) byRank(pods []*corev1.Pod) [][]*corev1.Pod {
	ranks := lo.PartitionBy(pods, d.rankOf)
	slices.SortFunc(ranks, func(a, b []*corev1.Pod) int { return cmp.Compare(d.rankOf(b[0]), d.rankOf(a[0])) })
	return ranks
}
