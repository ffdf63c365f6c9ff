package snapshot

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// EndsOnItsNode reports whether the pod is waited for, and not moved.
func EndsOnItsNode(source *corev1.Pod) bool {
	return !podspec.IsPerNode(source) && describeAlone(source, beforeItStarts).EndsOnItsNode()
}

// StartsUnmovable reports whether the pod, or its successor, would keep the node that it is planned for.
// A do-not-disrupt with a duration begins again there.
func StartsUnmovable(source *corev1.Pod) bool { return IsUnmovable(source, beforeItStarts) }

// MayKeepItsNode is StartsUnmovable with the pods that can be moved only while their workload has another Ready pod.
func MayKeepItsNode(source *corev1.Pod) bool {
	return !podspec.IsPerNode(source) && describeAlone(source, beforeItStarts).MayKeepItsNode()
}

// AnyUnmovable reports whether one of the pods keeps the node that they are bound to.
func AnyUnmovable(bound []*corev1.Pod, now time.Time) bool {
	return slices.ContainsFunc(bound, func(pod *corev1.Pod) bool { return IsUnmovable(pod, now) })
}

// IsUnmovable reports whether the pod keeps the node that it is bound to.
func IsUnmovable(source *corev1.Pod, now time.Time) bool {
	return !podspec.IsPerNode(source) && describeAlone(source, now).IsUnmovable()
}

// beforeItStarts is earlier than the start of any pod.
var beforeItStarts time.Time

// describeAlone knows nothing of the pod's workload, except that it has one.
func describeAlone(source *corev1.Pod, now time.Time) *protection.Pod {
	pod := describePod(source, now)
	if metav1.GetControllerOfNoCopy(source) != nil {
		pod.Workload = &protection.Workload{}
	}
	return pod
}

// describePod fills in what the pod alone says.
func describePod(source *corev1.Pod, now time.Time) *protection.Pod {
	pod := &protection.Pod{
		Name:             source.Namespace + "/" + source.Name,
		Created:          source.CreationTimestamp.Time,
		ReadySince:       readySince(source),
		IsTerminating:    source.DeletionTimestamp != nil,
		Consent:          consentOf(source),
		RunsToCompletion: podspec.RunsToCompletion(source),
		IsStateful:       podspec.IsStateful(source),
		ToleratesDrain:   podutils.ToleratesDisruptedNoScheduleTaint(source),
		DoNotDisrupt:     podutils.IsDoNotDisruptActive(source, kube.StoppedClock(now), nil),
	}
	if source.Status.StartTime != nil {
		pod.Started = source.Status.StartTime.Time
	}
	if podspec.IsReleased(source) {
		at, _ := kube.Timestamp(source, v1alpha2.AnnotationReleasedAt)
		pod.Released = cmp.Or(at, longAgo)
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

func consentOf(pod *corev1.Pod) protection.Consent {
	switch pod.Annotations[v1alpha2.AnnotationSafeToEvict] {
	case "true":
		return protection.SafeToEvict
	case "false":
		return protection.NotSafeToEvict
	}
	return protection.NotStated
}

// Replicas counts the active pods of each controller, by its UID.
type Replicas map[types.UID]int

// CountReplicas reads every pod of the cluster.
func CountReplicas(ctx context.Context, reader client.Reader) (Replicas, error) {
	pods, err := kube.ListPods(ctx, reader)
	if err != nil {
		return nil, err
	}
	replicas := Replicas{}
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && podutils.IsActive(pod) {
			replicas[owner.UID]++
		}
	}
	return replicas, nil
}

// Describe returns what the domain needs to know about the pod.
func (r Replicas) Describe(pod *corev1.Pod) rebalance.Pod {
	owner := metav1.GetControllerOfNoCopy(pod)
	return rebalance.Pod{
		HasVolume:        slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }),
		IsOnlyReplica:    owner == nil || r[owner.UID] <= 1,
		RunsToCompletion: podspec.RunsToCompletion(pod),
	}
}
