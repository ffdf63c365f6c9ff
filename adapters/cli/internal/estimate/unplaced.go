package estimate

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/workloads"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
)

func (e *Estimate) addUnplaced(ctx context.Context, w *workloads.Workloads, simulator *simulation.Cluster, unplaced map[*corev1.Pod]error, zoneIsKnown bool) {
	indexOf := map[string]int{}
	for _, pod := range w.Pods {
		why := unplaced[pod]
		if errors.Is(why, core.ErrAvoidsKarpenter) {
			e.Elsewhere++
			continue
		} else if why == nil {
			continue
		}
		owner := w.Owners[pod.UID]
		if _, listed := indexOf[owner]; !listed {
			reason := simulator.WhyUnplaced(ctx, pod, why)
			if zone := pod.Spec.NodeSelector[corev1.LabelTopologyZone]; zone != "" && !zoneIsKnown {
				reason += "; if the cluster is in " + zone + ", set --zone"
			}
			indexOf[owner] = len(e.Unplaced)
			e.Unplaced = append(e.Unplaced, Unplaced{Workload: owner, Reason: reason})
		}
		e.Unplaced[indexOf[owner]].Pods++
	}
}
