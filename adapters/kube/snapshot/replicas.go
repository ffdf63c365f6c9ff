// Package snapshot describes a cluster at one moment, in the values of package protection.
package snapshot

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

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
