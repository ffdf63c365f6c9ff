// Package refresh reads plans, prices, quota and the cluster again while this replica is the leader.
package refresh

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
)

type Controller struct {
	catalog   *catalog.Catalog
	refreshed chan event.GenericEvent
}

func NewController(known *catalog.Catalog) *Controller {
	return &Controller{known, make(chan event.GenericEvent, 1)}
}

// Refreshed signals after each refresh, whether it worked or not.
func (c *Controller) Refreshed() <-chan event.GenericEvent { return c.refreshed }

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "catalog.refresh", c)
}

// Reconcile returns no error, because the catalog has its own interval for a retry.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	// The first refresh was at start-up, which is long ago only for a replica that was on standby.
	if left := time.Until(c.catalog.Snapshot().Cluster.ReadAt.Add(c.catalog.RefreshIn())); left > 0 {
		return reconciler.Result{RequeueAfter: left}, nil
	}
	if err := c.catalog.Refresh(ctx); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "failed refreshing the catalog, keeping what was last read")
	}
	select {
	case c.refreshed <- event.GenericEvent{}:
	default:
	}
	return reconciler.Result{RequeueAfter: c.catalog.RefreshIn()}, nil
}
