package core

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// DaemonSetPod is the pod that a DaemonSet would create.
type DaemonSetPod struct {
	*corev1.Pod

	DaemonSet types.UID
	// terms holds the requirements of each term of its node affinity. A node must meet one.
	terms []scheduling.Requirements
}

// DaemonSetPods is a pod for each of some DaemonSets.
type DaemonSetPods []DaemonSetPod

// DaemonSetPods predicts the DaemonSet pods of a node that does not exist yet, as core's scheduler does.
// It prefers a DaemonSet's newest pod to its template, because admission may have changed its requests.
func (s *Stack) DaemonSetPods(ctx context.Context) (pods DaemonSetPods, _ error) {
	var list appsv1.DaemonSetList
	if err := s.Client.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	for i := range list.Items {
		daemonSet := &list.Items[i]
		pod := s.Cluster.GetDaemonSetPod(daemonSet)
		if pod == nil {
			pod = daemonset.PodForDaemonSet(daemonSet)
		}
		if podutils.HasDRARequirements(pod) && options.FromContext(ctx).IgnoreDRARequests {
			continue
		}
		predicted := DaemonSetPod{Pod: pod, DaemonSet: daemonSet.UID}
		for _, term := range podspec.NodeTerms(daemonSet.Spec.Template.Spec) {
			predicted.terms = append(predicted.terms, podspec.Requirements(daemonSet.Spec.Template.Spec, term))
		}
		pods = append(pods, predicted)
	}
	return pods, nil
}

// OfTemplate returns the pods that may run on a node of this template.
func (p DaemonSetPods) OfTemplate(template *corescheduling.NodeClaimTemplate) (kept DaemonSetPods) {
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
func (p DaemonSetPods) OfInstanceType(it *cloudprovider.InstanceType) DaemonSetPods {
	return p.where(func(pod DaemonSetPod) bool {
		return slices.ContainsFunc(pod.terms, func(term scheduling.Requirements) bool { return it.Requirements.Intersects(term) == nil })
	})
}

// OfNode returns the pods that will run on a node with these labels and lasting taints.
func (p DaemonSetPods) OfNode(labels map[string]string, taints []corev1.Taint) DaemonSetPods {
	node := scheduling.NewLabelRequirements(labels)
	return p.where(func(pod DaemonSetPod) bool {
		return pod.tolerates(taints) && slices.ContainsFunc(pod.terms, func(term scheduling.Requirements) bool { return node.IsCompatible(term) })
	})
}

// BlockedBy returns the pods that do not tolerate the taint.
func (p DaemonSetPods) BlockedBy(taint corev1.Taint) DaemonSetPods {
	return p.where(func(pod DaemonSetPod) bool { return !pod.tolerates([]corev1.Taint{taint}) })
}

// AnyMissingFrom reports whether one of the DaemonSets has no pod among these.
func (p DaemonSetPods) AnyMissingFrom(bound []*corev1.Pod) bool {
	return slices.ContainsFunc(p, func(daemon DaemonSetPod) bool {
		return !slices.ContainsFunc(bound, func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return owner != nil && owner.UID == daemon.DaemonSet
		})
	})
}

// Requests is the sum of the pods' requests.
func (p DaemonSetPods) Requests() corev1.ResourceList {
	pods := lo.Map(p, func(pod DaemonSetPod, _ int) *corev1.Pod { return pod.Pod })
	return resources.RequestsForPods(pods...)
}

// UsePortOf reports whether one of the pods uses a host port that the other pod needs.
func (p DaemonSetPods) UsePortOf(other *corev1.Pod) bool {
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

func (p DaemonSetPods) where(keep func(DaemonSetPod) bool) DaemonSetPods {
	return slices.DeleteFunc(slices.Clone(p), func(pod DaemonSetPod) bool { return !keep(pod) })
}

func (p DaemonSetPod) tolerates(taints []corev1.Taint) bool {
	_, found := podspec.UntoleratedTaint(p.Pod, taints)
	return !found
}
