package provisioning

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// labelSharers is only on the copies that core's scheduler sees. The pods that share volumes have the same value.
const labelSharers = v1alpha2.Group + "/volume-sharers"

// sharers makes core's scheduler, which knows nothing of this, put the pods that share a ReadWriteOnce volume on one node.
// Their copies get an affinity for each other, and the first of them requests the room of all.
type sharers map[types.UID]sharer

type sharer struct {
	original *corev1.Pod
	// set is the value of labelSharers.
	set string
}

// findSharers leaves out the pods that also ask to be apart.
func findSharers(ctx context.Context, reader client.Reader, pods []*corev1.Pod) (sharers, error) {
	ties, err := topology.ByVolume(ctx, reader, pods)
	found := sharers{}
	if err != nil || len(ties) == 0 || core.IgnoresPreferences(ctx) {
		return found, err
	}
	isRepelled := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(topology.Repelling(pod), func(t topology.Term) bool { return t.IsPerNode() })
	}
	for _, part := range topology.Partition(pods, ties) {
		if len(part) == 1 || slices.ContainsFunc(part, isRepelled) {
			continue
		}
		for _, pod := range part {
			found[pod.UID] = sharer{original: pod, set: string(part[0].UID)}
		}
	}
	return found, nil
}

// dropUnscheduled forgets each set of which a pod got no node. It reports whether there was one.
func (s sharers) dropUnscheduled(results corescheduling.Results) bool {
	before := len(s)
	for pod := range results.PodErrors {
		if failed, found := s[pod.UID]; found {
			maps.DeleteFunc(s, func(_ types.UID, each sharer) bool { return each.set == failed.set })
		}
	}
	return len(s) < before
}

// withAffinity only prefers, so that a pod which cannot follow the others still runs where the storage allows it.
func (s sharers) withAffinity(pods []*corev1.Pod) []*corev1.Pod {
	changed := slices.Clone(pods)
	for i, original := range pods {
		each, found := s[original.UID]
		if !found {
			continue
		}
		label := labels.Set{labelSharers: each.set}
		pod := original.DeepCopy()
		pod.Labels = labels.Merge(pod.Labels, label)
		pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
		pod.Spec.Affinity.PodAffinity = cmp.Or(pod.Spec.Affinity.PodAffinity, &corev1.PodAffinity{})
		preferred := &pod.Spec.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		// Core drops the heaviest preference first, so this one has no weight.
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(label)}
		*preferred = append(*preferred, corev1.WeightedPodAffinityTerm{PodAffinityTerm: term})
		changed[i] = pod
	}
	return changed
}

// gatherRequests changes the copies that withAffinity has made.
func (s sharers) gatherRequests(pods []*corev1.Pod) {
	first := map[string]*corev1.Pod{}
	for _, pod := range pods {
		each, found := s[pod.UID]
		if !found {
			continue
		}
		if first[each.set] == nil {
			first[each.set] = pod
			continue
		}
		first[each.set].Spec.Overhead = resources.Merge(first[each.set].Spec.Overhead, resources.Ceiling(pod).Requests)
		// The status of a running pod has its requests too.
		pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, Conditions: pod.Status.Conditions}
		pod.Spec.Overhead = nil
		pod.Spec.Resources = nil
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				containers[i].Resources = corev1.ResourceRequirements{}
			}
		}
	}
}

// restore undoes both changes. It keeps what core has relaxed.
func (s sharers) restore(results corescheduling.Results) {
	if len(s) == 0 {
		return
	}
	placed := slices.Concat(core.PodsOf(results.NewNodeClaims), core.PodsOn(results.ExistingNodes))
	for _, pod := range slices.AppendSeq(placed, maps.Keys(results.PodErrors)) {
		each, found := s[pod.UID]
		if !found {
			continue
		}
		spec := each.original.Spec
		pod.Labels = each.original.Labels
		pod.Status = each.original.Status
		pod.Spec.Overhead = spec.Overhead
		pod.Spec.Resources = spec.Resources
		pod.Spec.InitContainers = spec.InitContainers
		pod.Spec.Containers = spec.Containers
		preferred := &pod.Spec.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		*preferred = slices.DeleteFunc(*preferred, func(term corev1.WeightedPodAffinityTerm) bool { return term.Weight == 0 })
	}
}
