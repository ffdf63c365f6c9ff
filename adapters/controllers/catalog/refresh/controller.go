// Package refresh reads plans, prices, quota and the cluster again while this replica is the leader.
package refresh

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
)

// Controller refreshes the catalog.
type Controller struct {
	catalog   *catalog.Catalog
	refreshed chan struct{}
}

// NewController returns a Controller.
func NewController(known *catalog.Catalog) *Controller {
	return &Controller{catalog: known, refreshed: make(chan struct{}, 1)}
}

// Refreshed signals after each refresh, whether it worked or not.
func (c *Controller) Refreshed() <-chan struct{} { return c.refreshed }

// Register implements Karpenter's controller interface.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return m.Add(manager.RunnableFunc(c.run))
}

func (c *Controller) run(ctx context.Context) error {
	// The first refresh was at start-up, which is long ago for a replica that was on standby.
	next := time.Until(c.catalog.Snapshot().Cluster.ReadAt.Add(c.catalog.RefreshIn()))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(next):
		}
		if err := c.catalog.Refresh(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "failed refreshing the catalog, keeping what was last read")
		}
		select {
		case c.refreshed <- struct{}{}:
		default:
		}
		next = c.catalog.RefreshIn()
	}
}
