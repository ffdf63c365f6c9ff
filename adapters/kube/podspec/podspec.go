// Package podspec reads what a pod means for scheduling and for a drain.
package podspec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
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

// ControllerOf returns nil for a pod with no owner. For a released pod it returns the ReplicaSet that has disowned it, without a UID.
func ControllerOf(pod *corev1.Pod) *metav1.OwnerReference {
	if IsReleased(pod) {
		return &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: strings.TrimSuffix(pod.GenerateName, "-")}
	}
	return metav1.GetControllerOfNoCopy(pod)
}

// RunsToCompletion reports whether the pod loses its work when it is evicted.
func RunsToCompletion(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// IsStateful reports whether the pod belongs to a StatefulSet, or has a volume that outlives it.
func IsStateful(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "StatefulSet" || len(VolumeClaimsOf(pod)) > 0
}

// maxGraceSeconds is longer than any billing period, and far from overflowing a Duration.
const maxGraceSeconds = 1 << 24

// GracePeriodOf is how long the pod may take to stop.
func GracePeriodOf(pod *corev1.Pod) time.Duration {
	return time.Duration(min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), maxGraceSeconds)) * time.Second
}

// UntoleratedTaint returns the first taint that keeps the pod off a node. PreferNoSchedule never does.
func UntoleratedTaint(pod *corev1.Pod, taints []corev1.Taint) (_ corev1.Taint, found bool) {
	isHard := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	return corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), taints, pod.Spec.Tolerations, isHard, true)
}

// NodeTerms returns the terms of the pod's required node affinity, or one empty term. A node must meet one of them.
func NodeTerms(spec corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return []corev1.NodeSelectorTerm{{}}
}

// Requirements is the pod's node selector together with the expressions of one term.
func Requirements(spec corev1.PodSpec, term corev1.NodeSelectorTerm) scheduling.Requirements {
	requirements := scheduling.NewLabelRequirements(spec.NodeSelector)
	requirements.Add(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...).Values()...)
	return requirements
}

// VolumeClaimsOf leaves out ephemeral volumes, which every pod gets anew.
func VolumeClaimsOf(pod *corev1.Pod) (keys []client.ObjectKey) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			keys = append(keys, client.ObjectKey{Namespace: pod.Namespace, Name: claim.ClaimName})
		}
	}
	return keys
}

// AllVolumeClaimsOf includes the claims of ephemeral volumes.
func AllVolumeClaimsOf(pod *corev1.Pod) []client.ObjectKey {
	keys := VolumeClaimsOf(pod)
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil {
			keys = append(keys, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name + "-" + volume.Name})
		}
	}
	return keys
}

// HostPortsOf includes the declared ports of a pod on the host's network, which the API server turns into host ports.
func HostPortsOf(pod *corev1.Pod) (ports []firewall.HostPort) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostPort > 0 {
					protocol := firewall.Protocol(strings.ToLower(string(port.Protocol)))
					ports = append(ports, firewall.HostPort{Protocol: cmp.Or(protocol, firewall.TCP), Port: uint16(port.HostPort)}) //nolint:gosec // It is validated.
				}
			}
		}
	}
	return ports
}

// FitsOn reports whether the pod's tolerations, node requirements and requests allow a node with these resources available.
func FitsOn(pod *corev1.Pod, labels map[string]string, taints []corev1.Taint, available corev1.ResourceList) bool {
	_, isRepelled := UntoleratedTaint(pod, taints)
	isSelected := scheduling.NewLabelRequirements(labels).IsCompatible(scheduling.NewStrictPodRequirements(pod))
	return !isRepelled && isSelected && resources.Fits(resources.RequestsForPods(pod), available)
}

// HasOtherScheduler reports whether the pod is left to a scheduler that is not Kubernetes' default.
func HasOtherScheduler(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName != "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName
}

// SchedulerMessage is what the pod's scheduler has said about why it is pending.
func SchedulerMessage(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Message
		}
	}
	return ""
}
