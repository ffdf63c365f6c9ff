package provisioning

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
)

// HasRoomForDaemonSet reports whether new nodes of the NodePool would be planned with room for a DaemonSet's pod,
// and whether each of the other pods would then still get one.
func (p Planner) HasRoomForDaemonSet(ctx context.Context, poolName string, daemon *corev1.Pod, others []*corev1.Pod) (bool, error) {
	daemons, err := p.stack.DaemonSetPods(ctx)
	if err != nil {
		return false, err
	}
	pool, err := p.newPool(ctx, poolName, daemons)
	if err != nil {
		return false, err
	}
	// Core's state learns of a DaemonSet's new size within a minute.
	isCounted := slices.ContainsFunc(pool.daemons, func(known core.DaemonSetPod) bool {
		return known.DaemonSet == metav1.GetControllerOfNoCopy(daemon).UID && resources.Fits(resources.RequestsForPods(daemon), resources.RequestsForPods(known.Pod))
	})
	hasNoPlan := func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(pool.instanceTypes, func(it *instanceType) bool {
			return !it.daemons.UsePortOf(pod) && resources.Fits(resources.Merge(it.overhead, resources.RequestsForPods(pod)), it.Allocatable())
		})
	}
	return isCounted && !hasNoPlan(&corev1.Pod{}) && !slices.ContainsFunc(others, hasNoPlan), nil
}
