// Package launchesallowed shows on a NodePool that its launches are paused, and ends a pause when the NodePool is edited or the workload is gone.
package launchesallowed

import (
	"context"
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/status"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

const (
	interval = 2 * time.Second
	// roundsPerPodCheck is how often all pods are read, while anything is on record.
	roundsPerPodCheck = 5
)

// Controller sets the condition LaunchesAllowed to False during a pause, and removes it afterwards.
type Controller struct {
	client    client.Client
	recorder  events.Recorder
	purchases *purchase.Tracker
	breaker   *spending.CircuitBreaker
	round     int
}

func NewController(
	kubeClient client.Client, recorder events.Recorder, purchases *purchase.Tracker, breaker *spending.CircuitBreaker,
) *Controller {
	return &Controller{client: kubeClient, recorder: recorder, purchases: purchases, breaker: breaker}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "nodepool.launchesallowed", c)
}

// Reconcile checks every NodePool, from memory.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if err := c.purchases.ForgetEdited(ctx); err != nil {
		return reconciler.Result{}, err
	}
	c.round++
	if c.round%roundsPerPodCheck == 0 {
		if err := c.purchases.ForgetGone(ctx); err != nil {
			return reconciler.Result{}, err
		}
	}
	pools, err := kube.ListNodePools(ctx, c.client)
	for _, pool := range pools {
		err = errors.Join(err, c.show(ctx, pool, c.pauseOf(pool)))
	}
	return reconciler.Result{RequeueAfter: interval}, err
}

func (c *Controller) pauseOf(pool *karpv1.NodePool) offer.Obstacle {
	if _, err := nodepool.SpendLimits(pool, spend.Limit{}); err != nil {
		return offer.Obstacle{Reason: backoff.InvalidSpendLimit, Message: err.Error()}
	}
	return c.breaker.PauseIn(pool.Name)
}

func (c *Controller) show(ctx context.Context, stored *karpv1.NodePool, pause offer.Obstacle) error {
	pool := stored.DeepCopy()
	// Ready does not depend on this condition, so core still manages the NodePool's nodes.
	if conditions := pool.StatusConditions(); pause.Reason != "" {
		conditions.SetFalse(v1alpha2.ConditionLaunchesAllowed, string(pause.Reason), pause.Message)
	} else if err := conditions.Clear(v1alpha2.ConditionLaunchesAllowed); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(conditionOf(stored), conditionOf(pool)) {
		return nil
	}
	if err := c.client.Status().Patch(ctx, pool, kube.LockedPatch(stored)); err != nil {
		_, err = kube.RetryConflict(err)
		return err
	}
	if pause.Reason != "" {
		c.recorder.Publish(kube.Warning(pool, string(pause.Reason), pause.Message))
	}
	return nil
}

func conditionOf(pool *karpv1.NodePool) *status.Condition {
	return pool.StatusConditions(status.WithObservedOnly()).Get(v1alpha2.ConditionLaunchesAllowed)
}
