package provisioning

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
)

// constraints is what the pods of a batch demand of the other pods on their node.
type constraints struct {
	// selectors select the pods that some pod's anti-affinity or spread counts on each node.
	selectors []labels.Selector
	// topologyKeys is every key of an affinity, an anti-affinity or a spread.
	topologyKeys sets.Set[string]
	// sharedClaims is the volume claims that several of the pods use.
	sharedClaims sets.Set[client.ObjectKey]
}

func constraintsOf(pods []*corev1.Pod) constraints {
	c := constraints{topologyKeys: sets.New[string]()}
	seen := sets.New[string]()
	var volumeClaims []client.ObjectKey
	for _, pod := range pods {
		volumeClaims = append(volumeClaims, podspec.VolumeClaimsOf(pod)...)
		for _, t := range topology.Attracting(pod) {
			c.topologyKeys.Insert(t.Key)
		}
		for _, t := range topology.Repelling(pod) {
			c.topologyKeys.Insert(t.Key)
			if t.IsPerNode() && !seen.Has(t.SelectorText()) {
				seen.Insert(t.SelectorText())
				c.selectors = append(c.selectors, t.Selector())
			}
		}
	}
	c.sharedClaims = sets.New(lo.FindDuplicates(volumeClaims)...)
	return c
}

// describe returns "" for a pod that may share a node with any other. Pods with the same description may share a node with the same pods.
func (c constraints) describe(pod *corev1.Pod) string {
	var selectedBy []int
	for i, selector := range c.selectors {
		if selector.Matches(labels.Set(pod.Labels)) {
			selectedBy = append(selectedBy, i)
		}
	}
	ports := scheduling.GetHostPorts(pod)
	if len(selectedBy) == 0 && len(ports) == 0 && !slices.ContainsFunc(topology.Repelling(pod), topology.Term.IsPerNode) {
		return ""
	}
	// A spread may count only the pods that have the same value of some label, such as the pods of one ReplicaSet.
	var labelValues []string
	var spreads strings.Builder
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		spreads.WriteString(spread.String())
		for _, key := range spread.MatchLabelKeys {
			labelValues = append(labelValues, pod.Labels[key])
		}
	}
	return fmt.Sprint(pod.Namespace, selectedBy, ports, labelValues, pod.Spec.Affinity.String(), spreads.String())
}

// describeNeeds is the same for pods that can take each other's place on a node.
func (c constraints) describeNeeds(pod *corev1.Pod) string {
	description := describeResources(resources.RequestsForPods(pod)) + describeRequirements(scheduling.NewStrictPodRequirements(pod)) + c.describe(pod)
	if len(topology.Attracting(pod)) > 0 {
		description += pod.Spec.Affinity.String()
	}
	if shared := slices.DeleteFunc(podspec.VolumeClaimsOf(pod), func(key client.ObjectKey) bool { return !c.sharedClaims.Has(key) }); len(shared) > 0 {
		description += fmt.Sprint(shared)
	}
	return description
}

// differ reports whether some of the pods cannot take each other's place.
func (c constraints) differ(pods []*corev1.Pod) bool {
	return len(lo.UniqBy(pods, c.describeNeeds)) > 1
}
