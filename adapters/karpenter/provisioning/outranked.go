package provisioning

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// renewOutrankedReservations takes a reserved node away from a pod whose room has been given to one of a higher priority.
// A toleration cannot be removed, and kube-scheduler may try that pod first when the node opens. The next round hands out the new ID.
func (p *Provisioner) renewOutrankedReservations(ctx context.Context, results corescheduling.Results) {
	lowest := map[string]int32{}
	for pod := range results.PodErrors {
		for _, id := range reservation.OfPod(pod) {
			if priority, isKnown := lowest[id]; !isKnown || corev1helpers.PodPriority(pod) < priority {
				lowest[id] = corev1helpers.PodPriority(pod)
			}
		}
	}
	for _, node := range results.ExistingNodes {
		id := node.Labels()[v1alpha2.ReservationKey]
		priority, isTolerated := lowest[id]
		outranks := func(pod *corev1.Pod) bool { return corev1helpers.PodPriority(pod) > priority }
		if !isTolerated || !node.Registered() || !slices.ContainsFunc(node.Pods, outranks) {
			continue
		}
		if err := p.patcher.Renew(ctx, p.client, node.Name(), id); err != nil && !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "failed renewing a reservation, will retry", "Node", node.Name())
		}
		p.stack.Trigger(node.Node.UID)
	}
}
