// Package check runs interruption handling and garbage collection. Both use one listing, so that calls to UpCloud do not grow with the fleet.
package check

import (
	"context"
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/garbagecollection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/interruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// maxInterval leaves time to confirm an interruption and handle it within a minute.
const maxInterval = 15 * time.Second

type Controller struct {
	inventory     fleet.Inventory
	interruptions *interruption.Handler
	collector     *garbagecollection.Collector
	tracer        ports.Tracer
	grace         server.GracePeriod
}

func NewController(
	inventory fleet.Inventory, interruptions *interruption.Handler, collector *garbagecollection.Collector, tracer ports.Tracer,
	grace server.GracePeriod,
) *Controller {
	return &Controller{inventory, interruptions, collector, tracer, grace}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "fleet.check", c)
}

// Reconcile returns no error, because the back-off would delay the next interruption.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	interval := min(maxInterval, time.Duration(c.grace))
	next := time.Now().Add(interval)
	err := c.tracer.Trace(ctx, "check fleet", nil, func(ctx context.Context) error {
		listing := c.inventory.Recent(ctx)
		if listing.Err != nil {
			return listing.Err
		}
		return errors.Join(c.interruptions.Handle(ctx, listing.Servers), c.collector.CollectIfDue(ctx, listing.Servers, interval))
	})
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "failed interruption check or garbage collection, will retry")
	}
	return reconciler.Result{RequeueAfter: max(singleton.RequeueImmediately, time.Until(next))}, nil
}
