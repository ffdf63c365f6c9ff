package evictions

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// addonDaemonSets are those that UKS runs in kube-system. They keep nothing that a shutdown would save.
var addonDaemonSets = []string{"cilium", "cilium-envoy", "csi-upcloud-node", "kube-proxy", "konnectivity-agent"}

// IsPerNode reports whether the pod belongs to its node, and so is never moved.
func IsPerNode(pod *corev1.Pod) bool {
	return podutils.IsOwnedByDaemonSet(pod) || podutils.IsOwnedByNode(pod)
}

// NeedsShutdown reports whether the pod outlasts a drain, and so is told to stop only by its server's shutdown.
func NeedsShutdown(pod *corev1.Pod) bool {
	isAddon := pod.Namespace == metav1.NamespaceSystem && slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "DaemonSet" && slices.Contains(addonDaemonSets, owner.Name)
	})
	outlastsDrain := podutils.ToleratesDisruptedNoScheduleTaint(pod) || podutils.IsOwnedByNode(pod)
	return outlastsDrain && !isAddon && !podutils.IsTerminal(pod)
}

// IsReleased reports whether the pod has been taken out of its ReplicaSet, and waits for a successor.
func IsReleased(pod client.Object) bool { return pod.GetLabels()[v1alpha2.LabelReleasedHash] != "" }

// EndsOnItsNode reports whether the pod is waited for, and not moved.
func EndsOnItsNode(source *corev1.Pod) bool {
	pod := describePod(source, time.Time{})
	if metav1.GetControllerOfNoCopy(source) != nil {
		pod.Workload = &protection.Workload{}
	}
	return !IsPerNode(source) && pod.EndsOnItsNode()
}

func runsToCompletion(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// describePod fills in what the pod alone says.
func describePod(source *corev1.Pod, now time.Time) *protection.Pod {
	pod := &protection.Pod{
		Name:             source.Namespace + "/" + source.Name,
		Created:          source.CreationTimestamp.Time,
		ReadySince:       readySince(source),
		IsTerminating:    source.DeletionTimestamp != nil,
		Consent:          consentOf(source),
		RunsToCompletion: runsToCompletion(source),
		ToleratesDrain:   podutils.ToleratesDisruptedNoScheduleTaint(source),
		DoNotDisrupt:     podutils.IsDoNotDisruptActive(source, kube.StoppedClock(now), nil),
	}
	if source.Status.StartTime != nil {
		pod.Started = source.Status.StartTime.Time
	}
	if IsReleased(source) {
		pod.Released = releasedAt(source)
	}
	return pod
}

// longAgo stands for a time that is known only to have passed.
var longAgo = time.Unix(0, 0)

func readySince(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return cmp.Or(condition.LastTransitionTime.Time, longAgo)
		}
	}
	return time.Time{}
}

func releasedAt(pod *corev1.Pod) time.Time {
	at, found := nodeclaim.Timestamp(pod, v1alpha2.AnnotationReleasedAt)
	if !found {
		return longAgo
	}
	return at
}

func consentOf(pod *corev1.Pod) protection.Consent {
	switch pod.Annotations[v1alpha2.AnnotationSafeToEvict] {
	case "true":
		return protection.SafeToEvict
	case "false":
		return protection.NotSafeToEvict
	}
	return protection.NotStated
}
