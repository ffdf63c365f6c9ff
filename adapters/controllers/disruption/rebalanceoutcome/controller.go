// Package rebalanceoutcome reports the outcome of each move of rebalancing.
package rebalanceoutcome

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

const interval = 2 * time.Second

// Controller polls, because core's queue tells nobody when a command ends.
type Controller struct{ moves *rebalancing.Moves }

func NewController(moves *rebalancing.Moves) *Controller { return &Controller{moves} }

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "disruption.rebalanceoutcome", c)
}

func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if err := c.moves.ReportOutcomes(ctx); err != nil {
		return reconciler.Result{}, err
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}
