// Package daemonsets predicts the DaemonSet pods of a node that does not exist yet, as core's scheduler does.
package daemonsets

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// Pod is the pod that a DaemonSet would create.
type Pod struct {
	*corev1.Pod

	DaemonSet types.UID
	// terms holds the requirements of each term of its node affinity. A node must meet one.
	terms []scheduling.Requirements
}

// Pods is a pod for each of some DaemonSets.
type Pods []Pod

// List prefers a DaemonSet's newest pod to its template, because admission may have changed its requests.
func List(ctx context.Context, reader client.Reader, cluster *state.Cluster) (pods Pods, _ error) {
	var list appsv1.DaemonSetList
	if err := reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	for i := range list.Items {
		daemonSet := &list.Items[i]
		pod := cluster.GetDaemonSetPod(daemonSet)
		if pod == nil {
			pod = daemonset.PodForDaemonSet(daemonSet)
		}
		if !podutils.HasDRARequirements(pod) || !options.FromContext(ctx).IgnoreDRARequests {
			pods = append(pods, Pod{Pod: pod, DaemonSet: daemonSet.UID, terms: termsOf(daemonSet.Spec.Template.Spec)})
		}
	}
	return pods, nil
}

func termsOf(spec corev1.PodSpec) (terms []scheduling.Requirements) {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return []scheduling.Requirements{scheduling.NewLabelRequirements(spec.NodeSelector)}
	}
	for _, term := range spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		requirements := scheduling.NewLabelRequirements(spec.NodeSelector)
		requirements.Add(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...).Values()...)
		terms = append(terms, requirements)
	}
	return terms
}

// OfTemplate returns the pods that may run on a node of this template.
func (p Pods) OfTemplate(template *corescheduling.NodeClaimTemplate) (kept Pods) {
	for _, pod := range p {
		pod.terms = slices.DeleteFunc(slices.Clone(pod.terms), func(term scheduling.Requirements) bool {
			return !template.Requirements.IsCompatible(term, scheduling.AllowUndefinedWellKnownLabels)
		})
		if len(pod.terms) > 0 && pod.tolerates(template.Spec.Taints) {
			kept = append(kept, pod)
		}
	}
	return kept
}

// OfInstanceType returns the pods that may run on a node of this type.
func (p Pods) OfInstanceType(it *cloudprovider.InstanceType) Pods {
	return p.where(func(pod Pod) bool {
		return slices.ContainsFunc(pod.terms, func(term scheduling.Requirements) bool { return it.Requirements.Intersects(term) == nil })
	})
}

// OfNode returns the pods that will run on a node with these labels and lasting taints.
func (p Pods) OfNode(labels map[string]string, taints []corev1.Taint) Pods {
	node := scheduling.NewLabelRequirements(labels)
	return p.where(func(pod Pod) bool {
		return pod.tolerates(taints) && slices.ContainsFunc(pod.terms, func(term scheduling.Requirements) bool { return node.IsCompatible(term) })
	})
}

// BlockedBy returns the pods that do not tolerate the taint.
func (p Pods) BlockedBy(taint corev1.Taint) Pods {
	return p.where(func(pod Pod) bool { return !pod.tolerates([]corev1.Taint{taint}) })
}

// Requests is the sum of the pods' requests.
func (p Pods) Requests() corev1.ResourceList {
	pods := make([]*corev1.Pod, len(p))
	for i := range p {
		pods[i] = p[i].Pod
	}
	return resources.RequestsForPods(pods...)
}

// UsePortOf reports whether one of the pods uses a host port that the other pod needs.
func (p Pods) UsePortOf(other *corev1.Pod) bool {
	needed := scheduling.GetHostPorts(other)
	if len(needed) == 0 {
		return false
	}
	usage := scheduling.NewHostPortUsage()
	for _, pod := range p {
		usage.Add(pod.Pod, scheduling.GetHostPorts(pod.Pod))
	}
	return usage.Conflicts(other, needed) != nil
}

func (p Pods) where(keep func(Pod) bool) Pods {
	return slices.DeleteFunc(slices.Clone(p), func(pod Pod) bool { return !keep(pod) })
}

func (p Pod) tolerates(taints []corev1.Taint) bool {
	strict := slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	return scheduling.Taints(strict).ToleratesPod(p.Pod) == nil
}
