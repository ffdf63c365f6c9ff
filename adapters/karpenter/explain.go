package karpenter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
)

const (
	gpuResource = corev1.ResourceName(capacity.GPU)
	// explainInterval is core's own for pending pods.
	explainInterval = 10 * time.Second
	// maxExplained bounds the events of one round. Pods that are stuck together share a cause.
	maxExplained = 100
)

// explainer tells a pod that core cannot place what on UpCloud's side is in the
// way. Core would say only that no instance type has enough resources.
type explainer struct {
	provider *CloudProvider
	client   client.Client
	cluster  *state.Cluster
}

func (e *explainer) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("pod.explainer").WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(e))
}

func (e *explainer) Reconcile(ctx context.Context) (reconciler.Result, error) {
	stuck, err := stuckPods(ctx, e.client, e.cluster)
	if err != nil {
		return reconciler.Result{}, err
	}
	for _, pod := range stuck[:min(len(stuck), maxExplained)] {
		obstacle, err := e.provider.Obstacle(ctx, e.client, pod)
		if err != nil || obstacle.Cause == "" {
			continue // The class's status tells of what cannot be read.
		}
		e.provider.config.Recorder.Publish(kube.Warning(pod, string(obstacle.Cause), "No node can be launched for the pod: "+obstacle.Message))
		e.provider.recheck(ctx, obstacle)
	}
	return reconciler.Result{RequeueAfter: explainInterval}, nil
}

func stuckPods(ctx context.Context, reader client.Client, cluster *state.Cluster) ([]*corev1.Pod, error) {
	pending, err := nodeutils.GetProvisionablePods(ctx, reader)
	slices.SortFunc(pending, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return slices.DeleteFunc(pending, func(pod *corev1.Pod) bool { return !isStuck(cluster, pod) }), err
}
