package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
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

// recheck has a raised quota noticed soon, now that something waits for it.
func (p *CloudProvider) recheck(ctx context.Context, obstacle offer.Obstacle) {
	if obstacle.Cause == backoff.Of(fault.OverQuota) {
		p.config.Catalog.Quota().Recheck(ctx)
	}
}

// Obstacle says why no pool can launch for the pod, if quota, stock, credit or
// the rule on GPU plans is the cause. Otherwise it is the zero value.
func (p *CloudProvider) Obstacle(ctx context.Context, reader client.Client, pod *corev1.Pod) (first offer.Obstacle, _ error) {
	pools, err := p.dynamicPools(ctx, reader)
	if err != nil {
		return first, err
	}
	requests, selector, anyGPU := resources.RequestsForPods(pod), scheduling.NewStrictPodRequirements(pod), false
	for _, pool := range pools {
		m, err := p.menuOf(ctx, pool)
		if err != nil {
			return first, err
		}
		anyGPU = anyGPU || slices.ContainsFunc(m.items, func(each *item) bool { return each.Plan.HasGPU() })
		if !hostOf(pool).takes(pod) {
			continue
		}
		needed := resources.Merge(requests, daemonRequests(ctx, reader, hostOf(pool)))
		obstacle, servable := m.obstacle(p.supply(ctx), func(each *item) bool {
			return resources.Fits(needed, each.available.Allocatable()) && each.available.Requirements.Intersects(selector) == nil
		})
		if servable {
			if obstacle = p.pauseOf(ctx, pool); obstacle.Cause == "" {
				return obstacle, nil
			}
		}
		first = cmp.Or(first, obstacle)
	}
	if !anyGPU && !resources.IsZero(requests[gpuResource]) {
		return offer.Obstacle{Cause: "NoGPUNodePool", Message: fmt.Sprintf(
			"it asks for %s, but GPU plans are offered only to a NodePool that asks for them, and none does; add one that requires %s In [GPU]", gpuResource, v1alpha2.LabelFamily)}, nil
	}
	return first, nil
}

func (p *CloudProvider) pauseOf(ctx context.Context, pool *karpv1.NodePool) offer.Obstacle {
	class, err := p.class(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return offer.Obstacle{}
	}
	pause, _ := p.config.Pauses.Active(nodeclass.Version(class))
	if credit := p.config.Catalog.Quota().CreditCents(); credit != nil && pause.Cause == backoff.Of(fault.OutOfCredit) {
		pause.Message += fmt.Sprintf(" (its balance is %.0f cents)", *credit)
	}
	return offer.Obstacle{Cause: pause.Cause, Message: pause.Message}
}
