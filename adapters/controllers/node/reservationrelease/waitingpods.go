package reservationrelease

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
)

// waitingPods is the pods that some reserved node may be waiting for.
type waitingPods struct {
	// tolerating holds the reservations that a pending pod tolerates.
	tolerating sets.Set[string]
	// newestPending holds when the newest pending pod of each shape was created.
	newestPending map[reservation.Shape]time.Time
	// toEvict holds the shapes of the pods on nodes that are being disrupted.
	toEvict sets.Set[reservation.Shape]
}

func (c *Controller) waitingPods(ctx context.Context, nodes []*corev1.Node) (waitingPods, error) {
	waiting := waitingPods{tolerating: sets.New[string](), newestPending: map[reservation.Shape]time.Time{}, toEvict: sets.New[reservation.Shape]()}
	pending, err := kube.ListPods(ctx, c.client, kube.OnNode(""))
	if err != nil {
		return waiting, err
	}
	for _, pod := range pending {
		if !podutils.IsActive(pod) {
			continue
		}
		waiting.tolerating.Insert(reservation.OfPod(pod)...)
		if shape := reservation.ShapeOf(pod); pod.CreationTimestamp.After(waiting.newestPending[shape]) {
			waiting.newestPending[shape] = pod.CreationTimestamp.Time
		}
	}

	var disrupted []string
	for _, node := range nodes {
		if kube.IsDisrupted(node) {
			disrupted = append(disrupted, node.Name)
		}
	}
	leaving, err := nodeutils.GetPods(ctx, c.client, disrupted...)
	if err != nil {
		return waiting, fmt.Errorf("listing the pods of disrupted nodes: %w", err)
	}
	for _, pod := range leaving {
		if podutils.IsReschedulable(pod) {
			waiting.toEvict.Insert(reservation.ShapeOf(pod))
		}
	}
	return waiting, nil
}
