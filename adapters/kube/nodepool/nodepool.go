// Package nodepool answers questions about NodePools as core's scheduler would.
package nodepool

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// Requirements is the NodePool's requirements together with its labels.
func Requirements(pool *karpv1.NodePool) scheduling.Requirements {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(pool.Spec.Template.Labels).Values()...)
	return requirements
}

// ListDynamic returns our NodePools that launch nodes for pending pods, in the order that core tries them.
func ListDynamic(ctx context.Context, reader client.Reader) ([]*karpv1.NodePool, error) {
	var list karpv1.NodePoolList
	if err := reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	var pools []*karpv1.NodePool
	for i := range list.Items {
		pool := &list.Items[i]
		if kube.IsOurs(pool.Spec.Template.Spec.NodeClassRef) && pool.Spec.Replicas == nil && pool.DeletionTimestamp.IsZero() {
			pools = append(pools, pool)
		}
	}
	nodepoolutils.OrderByWeight(pools)
	return pools, nil
}

// Constraints is what a NodePool demands of a pod, apart from its size.
type Constraints struct {
	Requirements scheduling.Requirements

	taints scheduling.Taints
}

// ConstraintsOf returns the NodePool's constraints.
func ConstraintsOf(pool *karpv1.NodePool) Constraints {
	c := Constraints{Requirements: Requirements(pool)}
	c.Requirements.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, pool.Name))
	for _, taint := range pool.Spec.Template.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			c.taints = append(c.taints, taint)
		}
	}
	return c
}

// Accepts reports whether the pod tolerates the NodePool's taints and matches its requirements.
func (c Constraints) Accepts(pod *corev1.Pod) bool {
	return c.taints.ToleratesPod(pod) == nil && c.Requirements.IsCompatible(scheduling.NewStrictPodRequirements(pod), scheduling.AllowUndefinedWellKnownLabels)
}

// DaemonSetRequests is what DaemonSets request on each of the NodePool's nodes.
func (c Constraints) DaemonSetRequests(ctx context.Context, reader client.Reader) (corev1.ResourceList, error) {
	var daemonSets appsv1.DaemonSetList
	if err := reader.List(ctx, &daemonSets); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	var pods []*corev1.Pod
	for i := range daemonSets.Items {
		if pod := daemonset.PodForDaemonSet(&daemonSets.Items[i]); pod != nil && c.Accepts(pod) {
			pods = append(pods, pod)
		}
	}
	return resources.RequestsForPods(pods...), nil
}
