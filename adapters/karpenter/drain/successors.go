package drain

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// Release makes a ReplicaSet start a pod's successor, by renaming the label that selects the pod. The pod keeps serving meanwhile.
// It fails with a conflict if the pod has changed.
func Release(ctx context.Context, writer client.Writer, pod *corev1.Pod, now time.Time) error {
	return writer.Patch(ctx, released(pod, now), kube.LockedPatch(pod))
}

// TryRelease asks in a dry run whether RBAC and the admission policies allow Release.
func TryRelease(ctx context.Context, writer client.Writer, pod *corev1.Pod, now time.Time) error {
	return client.IgnoreNotFound(writer.Patch(ctx, released(pod, now), client.MergeFrom(pod), client.DryRunAll))
}

func released(pod *corev1.Pod, now time.Time) *corev1.Pod {
	changed := pod.DeepCopy()
	renameLabel(changed, appsv1.DefaultDeploymentUniqueLabelKey, v1alpha2.LabelReleasedHash)
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha2.AnnotationReleasedAt, now.UTC().Format(time.RFC3339))
	return changed
}

// Return undoes Release. The ReplicaSet adopts the pod, and deletes any surplus, beginning with the pods that are not Ready.
func Return(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	changed := pod.DeepCopy()
	renameLabel(changed, v1alpha2.LabelReleasedHash, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(changed.Annotations, v1alpha2.AnnotationReleasedAt)
	return writer.Patch(ctx, changed, kube.LockedPatch(pod))
}

func renameLabel(pod *corev1.Pod, from, to string) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, to, pod.Labels[from])
	delete(pod.Labels, from)
}

// IsRefusal reports whether a patch of a pod would fail again.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// awaitSuccessors returns errNotYet while a successor is starting, and a text if one has failed.
func (g *Gate) awaitSuccessors(
	ctx context.Context, command *coredisruption.Command, snapshot *snapshot.Snapshot, verdict protection.Verdict,
) (failure string, err error) {
	for _, pod := range verdict.Released {
		switch pod.Successor(snapshot.Taken) {
		case protection.Failed:
			return fmt.Sprintf("the successor of pod %s was refused, or was not Ready on another node in time; read the events of %s", pod.Name, pod.Workload.Name), nil
		case protection.Starting, protection.Cancelled, protection.Orphaned:
			err = errNotYet
		case protection.Ready:
		}
	}
	if len(verdict.ToRelease) == 0 {
		return "", err
	}
	if err := g.backOffForPrice(ctx, command); err != nil {
		return "", err
	}
	for _, pod := range verdict.ToRelease {
		if err := g.release(ctx, snapshot, pod); IsRefusal(err) {
			return err.Error(), nil
		}
	}
	return "", errNotYet
}

func (g *Gate) release(ctx context.Context, snapshot *snapshot.Snapshot, pod *protection.Pod) error {
	if err := Release(ctx, g.client, snapshot.Source(pod), g.clock.Now()); err != nil {
		return fmt.Errorf("releasing pod %s from its ReplicaSet: %w", pod.Name, err)
	}
	g.recordMove(pod, 0)
	g.recorder.Publish(successorStarted(snapshot.Owner(pod), pod))
	return nil
}
