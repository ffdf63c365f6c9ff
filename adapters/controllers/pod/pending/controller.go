// Package pending publishes an event on each pod that gets no node because of quota,
// capacity, a pause or a spend limit. Core would only say that no instance type has enough resources.
package pending

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/diagnostics"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

const (
	// interval is the same as core's for pending pods.
	interval = 10 * time.Second
	// maxPods bounds the events of one round. Pods that wait together usually share a cause.
	maxPods = 100
)

// Controller diagnoses pending pods.
type Controller struct {
	Client        client.Client
	Cluster       *state.Cluster
	Recorder      events.Recorder
	Diagnoser     diagnostics.Diagnoser
	InstanceTypes *instancetype.Provider
}

// Register implements Karpenter's controller interface. The name is a released metric label.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("pod.explainer").WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(c))
}

// Reconcile checks the pods that core could not schedule.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	pods, err := diagnostics.UnschedulablePods(ctx, c.Client, c.Cluster)
	if err != nil {
		return reconciler.Result{}, err
	}
	for _, pod := range pods[:min(len(pods), maxPods)] {
		obstacle, err := c.Diagnoser.Obstacle(ctx, pod)
		if err != nil {
			// The cause is the same for every pod.
			log.FromContext(ctx).Error(err, "failed diagnosing pending pods, will retry")
			break
		}
		if obstacle.Reason == "" {
			continue
		}
		c.Recorder.Publish(kube.Warning(pod, string(obstacle.Reason), "No node can be launched for the pod: "+obstacle.Message))
		c.InstanceTypes.RecheckQuota(ctx, obstacle)
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}
