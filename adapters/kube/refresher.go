package kube

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
)

// Refresher keeps the catalogue fresh while this replica leads.
type Refresher struct {
	catalog   *catalog.Catalog
	refreshed chan struct{}
}

// NewRefresher returns a Refresher.
func NewRefresher(c *catalog.Catalog) *Refresher {
	return &Refresher{catalog: c, refreshed: make(chan struct{}, 1)}
}

// Refreshed signals after each refresh, whether it worked or not.
func (r *Refresher) Refreshed() <-chan struct{} { return r.refreshed }

// Register implements Karpenter's controller interface.
func (r *Refresher) Register(_ context.Context, m manager.Manager) error {
	return m.Add(manager.RunnableFunc(r.run))
}

func (r *Refresher) run(ctx context.Context) error {
	// The first refresh was at start-up, which is long ago for a replica that has stood by.
	next := time.Until(r.catalog.Snapshot().Cluster.ReadAt.Add(r.catalog.RefreshIn()))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(next):
		}
		if err := r.catalog.Refresh(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "failed refreshing the catalogue, keeping what was last read")
		}
		select {
		case r.refreshed <- struct{}{}:
		default:
		}
		next = r.catalog.RefreshIn()
	}
}
