package reservationrelease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// noticeDelay allows for a cache that lags, and for times that are rounded to seconds or come from another clock.
const noticeDelay = 3 * time.Second

// waitingPods is the pods that some reserved node may be waiting for, or must be kept from.
type waitingPods struct {
	// tolerating holds the reservations that a pending pod tolerates.
	tolerating sets.Set[string]
	// newest holds the pending pod of each shape that was created last.
	newest map[reservation.Shape]*corev1.Pod
	// toEvict holds the shapes of the pods on nodes that are being disrupted.
	toEvict sets.Set[reservation.Shape]
	// strays has one of each shape of the pods whose nodes are starting, and which must be with or apart from other pods.
	strays []*corev1.Pod
}

func (c *Controller) waitingPods(ctx context.Context, nodes []*corev1.Node) (waitingPods, error) {
	waiting := waitingPods{tolerating: sets.New[string](), newest: map[reservation.Shape]*corev1.Pod{}}
	pending, err := kube.ListPods(ctx, c.client, kube.OnNode(""))
	if err != nil {
		return waiting, err
	}
	pending = slices.DeleteFunc(pending, func(pod *corev1.Pod) bool { return !podutils.IsReschedulable(pod) })
	for _, pod := range pending {
		waiting.tolerating.Insert(reservation.OfPod(pod)...)
		shape := reservation.ShapeOf(pod)
		if newest := waiting.newest[shape]; newest == nil || pod.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			waiting.newest[shape] = pod
		}
	}
	waiting.toEvict, err = c.shapesToEvict(ctx, nodes, pending)
	if err != nil {
		return waiting, err
	}
	waiting.strays, err = c.strays(ctx, pending)
	return waiting, err
}

func (c *Controller) shapesToEvict(ctx context.Context, nodes []*corev1.Node, pending []*corev1.Pod) (sets.Set[reservation.Shape], error) {
	shapes := sets.New[reservation.Shape]()
	for _, node := range nodes {
		if !kube.IsDisrupted(node) {
			continue
		}
		pods, err := kube.ListPods(ctx, c.client, kube.OnNode(node.Name))
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
		}
		for _, pod := range pods {
			if isStillToMove(pod, pending, c.clock.Now()) {
				shapes.Insert(reservation.ShapeOf(pod))
			}
		}
	}
	return shapes, nil
}

// isStillToMove stays true until something else shows that a pod will need a node. Any gap would open its replacement to other pods.
func isStillToMove(pod *corev1.Pod, pending []*corev1.Pod, now time.Time) bool {
	switch {
	case !podutils.IsReschedulable(pod):
		return wasJustEvicted(pod, now)
	case podspec.IsReleased(pod):
		return !slices.ContainsFunc(pending, func(other *corev1.Pod) bool { return isSuccessor(other, pod) })
	}
	return true
}

// isSuccessor does not compare shapes, because the released pod may have been resized.
func isSuccessor(pod, released *corev1.Pod) bool {
	releasedAt, _ := kube.Timestamp(released, v1alpha2.AnnotationReleasedAt)
	isNew := pod.CreationTimestamp.After(releasedAt.Add(-noticeDelay))
	return isNew && pod.Namespace == released.Namespace && pod.GenerateName == released.GenerateName
}

// wasJustEvicted covers the moment before the pod is recorded as lost.
func wasJustEvicted(pod *corev1.Pod, now time.Time) bool {
	if pod.DeletionTimestamp == nil {
		return false
	}
	evictedAt := pod.DeletionTimestamp.Add(-podspec.GracePeriodOf(pod))
	return now.Sub(evictedAt) < noticeDelay
}

// strays exist because a toleration does not keep a pod off other nodes.
func (c *Controller) strays(ctx context.Context, pending []*corev1.Pod) ([]*corev1.Pod, error) {
	claims, listErr := kube.ListNodeClaims(ctx, c.client)
	starting := sets.New[string]()
	for _, claim := range claims {
		if !nodeclaim.Initialized(claim) && claim.DeletionTimestamp == nil {
			starting.Insert(claim.Labels[v1alpha2.ReservationKey])
		}
	}
	planned := lo.Filter(pending, func(pod *corev1.Pod, _ int) bool { return starting.HasAny(reservation.OfPod(pod)...) })
	ties, err := topology.ByVolume(ctx, c.client, planned)
	ties = append(ties, topology.ByAffinity(planned, topology.RequiredOrPreferred)...)
	spreading := lo.Filter(planned, func(pod *corev1.Pod, _ int) bool { return topology.PrefersSpread(pod) })
	return lo.UniqBy(append(spreading, slices.Concat(ties...)...), reservation.ShapeOf), errors.Join(listErr, err)
}

// newestOf returns when the newest pending pod of these shapes was created, or zero.
func (w waitingPods) newestOf(shapes reservation.PlannedPods) (created time.Time) {
	for shape := range shapes {
		if pod := w.newest[shape]; pod != nil {
			created = lo.Latest(created, pod.CreationTimestamp.Time)
		}
	}
	return created
}

// anyOtherFits reports whether a pod that the node does not wait for could take its room.
func (w waitingPods) anyOtherFits(node *corev1.Node, claim *karpv1.NodeClaim, missing reservation.PlannedPods) bool {
	for shape, pod := range w.newest {
		if missing[shape] == 0 && podutils.FailedToSchedule(pod) && podspec.FitsOn(pod, node.Labels, claim.Spec.Taints, node.Status.Allocatable) {
			return true
		}
	}
	return false
}

func (w waitingPods) anyStrayFits(node *corev1.Node, claim *karpv1.NodeClaim, bound []*corev1.Pod) bool {
	return slices.ContainsFunc(w.strays, func(pod *corev1.Pod) bool {
		return podspec.FitsOn(pod, node.Labels, claim.Spec.Taints, resources.Subtract(node.Status.Allocatable, resources.RequestsForPods(bound...)))
	})
}
