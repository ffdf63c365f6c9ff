package estimate

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/podfit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/workloads"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
)

// Explainer says why a simulation left a pod without a node.
type Explainer struct {
	Simulator *karpenter.Simulator
	Pools     []*karpv1.NodePool
}

// Reason takes core's own error, and uses it only if no plainer cause is found.
func (e Explainer) Reason(ctx context.Context, pod *corev1.Pod, why error) string {
	// The simulation ignores spend limits, so they are not why the pod has no node.
	if obstacle, _ := e.Simulator.Obstacle(ctx, pod); obstacle.Message != "" && obstacle.Reason != backoff.SpendLimitReached {
		return obstacle.Message
	}
	var mismatches []string
	for _, pool := range e.Pools {
		listings, _ := e.Simulator.Listings(ctx, pool) // The market has been read.
		if mismatch, found := podfit.Mismatch(pod, pool, listings); found {
			mismatches = append(mismatches, "in NodePool "+pool.Name+", "+mismatch.Error())
		}
	}
	switch {
	case len(mismatches) > 0 && len(mismatches) == len(e.Pools):
		return strings.Join(mismatches, ". And ")
	case e.needsAnotherZone(ctx, pod):
		return podfit.OneZone.Error()
	}
	return karpenter.Brief(why)
}

// needsAnotherZone is true for a pod that would run alone, but avoids the zone of its own replicas.
func (e Explainer) needsAnotherZone(ctx context.Context, pod *corev1.Pod) bool {
	avoidsReplicas := slices.ContainsFunc(podfit.ZoneAntiAffinity(pod), func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && selector.Matches(labels.Set(pod.Labels))
	})
	if !avoidsReplicas {
		return false
	}
	alone, err := e.Simulator.Simulate(ctx, []*corev1.Pod{pod})
	return err == nil && len(alone.Unplaced) == 0
}

func (e *Estimate) addUnplaced(ctx context.Context, w *workloads.Workloads, explainer Explainer, unplaced map[*corev1.Pod]error, zoneIsKnown bool) {
	indexOf := map[string]int{}
	for _, pod := range w.Pods {
		why := unplaced[pod]
		if errors.Is(why, provisioning.KarpenterManagedLabelDoesNotExistError) {
			e.Elsewhere++
			continue
		} else if why == nil {
			continue
		}
		owner := w.Owners[pod.UID]
		if _, listed := indexOf[owner]; !listed {
			reason := explainer.Reason(ctx, pod, why)
			if zone := pod.Spec.NodeSelector[corev1.LabelTopologyZone]; zone != "" && !zoneIsKnown {
				reason += "; if the cluster is in " + zone + ", set --zone"
			}
			indexOf[owner] = len(e.Unplaced)
			e.Unplaced = append(e.Unplaced, Unplaced{Workload: owner, Reason: reason})
		}
		e.Unplaced[indexOf[owner]].Pods++
	}
}
