// Package provisioner takes the place of core's provisioner controller, which has no hook between scheduling and
// creating NodeClaims. It has the same name, batching, metrics and events.
package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/launchspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
)

// name is core's, and a label of its metrics.
const name = "provisioner"

// Controller launches nodes for pending pods.
type Controller struct {
	clock     clock.Clock
	recorder  events.Recorder
	planner   provisioning.Planner
	patcher   *reservation.Patcher
	purchases purchase.Tracker
	batcher   *coreprovisioning.Batcher[types.UID]
}

// NewController returns a Controller.
func NewController(clk clock.Clock, recorder events.Recorder, planner provisioning.Planner, patcher *reservation.Patcher, purchases purchase.Tracker) *Controller {
	return &Controller{clock: clk, recorder: recorder, planner: planner, patcher: patcher, purchases: purchases, batcher: coreprovisioning.NewBatcher[types.UID](clk)}
}

// Trigger starts a batch, or extends the current one if the object is new to it.
func (c *Controller) Trigger(uid types.UID) { c.batcher.Trigger(uid) }

// TriggerReconcile starts a batch.
func (c *Controller) TriggerReconcile() { c.batcher.TriggerNow() }

// Register implements Karpenter's controller interface.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named(name).WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(c))
}

// Reconcile waits for a batch, and provisions for it.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	ctx = injection.WithControllerName(ctx, name)
	// The state is not synced until each NodeClaim has a server or has stalled, so quota and spend count the earlier rounds.
	if c.batcher.Wait(ctx) && c.planner.Cluster.Synced(ctx) {
		if err := c.Provision(ctx); err != nil {
			return reconciler.Result{}, err
		}
	}
	return reconciler.Result{RequeueAfter: singleton.RequeueImmediately}, nil
}

// Provision runs one round.
func (c *Controller) Provision(ctx context.Context) error {
	results, err := c.schedule(instancetype.WithSpendingRules(ctx))
	if err != nil {
		return err
	}
	if err := c.purchases.Record(ctx, results.NewNodeClaims); err != nil {
		return err
	}
	c.reportStalledLaunches(results)
	if options.FromContext(ctx).FeatureGates.CapacityBuffer {
		c.planner.Cluster.UpdateBufferPodCounts(bufferPodsByNode(results))
		if err := updateBufferConditions(ctx, c.planner.Client, results); err != nil {
			log.FromContext(ctx).Error(err, "failed updating the status of CapacityBuffers")
		}
	}
	names, createErr := c.planner.Provisioner.CreateNodeClaims(
		ctx, results.NewNodeClaims, coreprovisioning.WithReason(metrics.ProvisionedReason), coreprovisioning.RecordPodNomination)
	// An error here must not slow provisioning down. The reservation ends by its deadline if the patch keeps failing.
	if err := c.patcher.AddTolerations(ctx, provisioning.Assignments(results, names)); err != nil {
		log.FromContext(ctx).Error(err, "failed giving pods the tolerations of their nodes, will retry")
	}
	return createErr
}

func (c *Controller) schedule(ctx context.Context) (corescheduling.Results, error) {
	labels := map[string]string{corescheduling.ControllerLabel: name}
	defer metrics.Measure(corescheduling.DurationSeconds, labels)()
	began := c.clock.Now()

	pods, results, err := c.planAndReview(ctx)
	if err == nil && len(pods) == 0 {
		return corescheduling.Results{}, nil
	}
	if errors.Is(err, coreprovisioning.ErrNodePoolsNotFound) {
		log.FromContext(ctx).Info("no dynamic nodepools found")
		c.markDecisions(ctx, allFailed(pods, err))
		return corescheduling.Results{}, nil
	} else if err != nil {
		return corescheduling.Results{}, fmt.Errorf("scheduling pods: %w", err)
	}
	corescheduling.UnschedulablePodsCount.Set(float64(len(results.PodErrors)), labels)
	if len(results.NewNodeClaims) > 0 {
		log.FromContext(ctx).Info("found provisionable pod(s)", "Pods", pretty.Slice(namesOf(pods), 5), "duration", c.clock.Since(began))
	}
	c.markDecisions(ctx, results)
	results.Record(ctx, c.recorder, c.planner.Cluster)
	return results, nil
}

// reportStalledLaunches tells each pod that waits for a NodeClaim with no server why it does.
func (c *Controller) reportStalledLaunches(results corescheduling.Results) {
	for _, node := range results.ExistingNodes {
		if !launchspec.IsPlaceholder(node.ProviderID()) {
			continue
		}
		cause := cmp.Or(launchspec.LastFailure(node.NodeClaim), "UpCloud has not answered the create request yet")
		for _, pod := range slices.DeleteFunc(slices.Clone(node.Pods), coreprovisioning.IsVirtualPod) {
			c.recorder.Publish(kube.Warning(pod, "LaunchStalled", fmt.Sprintf("The pod waits for NodeClaim %s, which has no server yet: %s", node.NodeClaim.Name, cause)))
		}
	}
}

// markDecisions leaves out virtual pods. They are never deleted, so core's state would keep them for ever.
func (c *Controller) markDecisions(ctx context.Context, results corescheduling.Results) {
	podErrors := maps.Clone(results.PodErrors)
	maps.DeleteFunc(podErrors, func(pod *corev1.Pod, _ error) bool { return coreprovisioning.IsVirtualPod(pod) })
	c.planner.Cluster.MarkPodSchedulingDecisions(ctx, podErrors, realPods(results.NodePoolToPodMapping()), realPods(results.ExistingNodeToPodMapping()))
}

func realPods(byName map[string][]*corev1.Pod) map[string][]*corev1.Pod {
	kept := map[string][]*corev1.Pod{}
	for name, pods := range byName {
		if pods := slices.DeleteFunc(slices.Clone(pods), coreprovisioning.IsVirtualPod); len(pods) > 0 {
			kept[name] = pods
		}
	}
	return kept
}

func allFailed(pods []*corev1.Pod, err error) corescheduling.Results {
	results := corescheduling.Results{PodErrors: map[*corev1.Pod]error{}}
	for _, pod := range pods {
		results.PodErrors[pod] = err
	}
	return results
}

func namesOf(pods []*corev1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = client.ObjectKeyFromObject(pod).String()
	}
	return names
}
