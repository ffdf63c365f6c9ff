package status

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/cleanup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// SpendLimit is one spend limit, and the price of the billed hours that count against it.
type SpendLimit struct {
	// Pool is empty for the cluster's limit.
	Pool  string  `json:"pool,omitempty"`
	Limit float64 `json:"limit"`
	Used  float64 `json:"used"`
}

// addSpending shows the limits and pauses that the controller works with.
func (o *Overview) addSpending(ctx context.Context, c *connection.Cluster, pools []*karpv1.NodePool) {
	for _, pool := range pools {
		if _, err := nodepool.SpendLimits(pool, spend.Limit{}); err != nil {
			o.Warnings = append(o.Warnings, err.Error())
		}
	}
	stored, err := c.Spending(ctx)
	if err != nil {
		o.Warnings = append(o.Warnings, "spend limits and pauses are not shown: "+err.Error())
		return
	}
	for _, level := range nodepool.SpendLevels(stored.Ledger, pools) {
		o.SpendLimits = append(o.SpendLimits, SpendLimit{Pool: level.Pool, Limit: level.Limit.PerHour(), Used: level.Used.PerHour()})
	}
	for _, pool := range pools {
		if pause := stored.Breaker.PauseIn(pool.Name); pause.Reason != "" {
			o.Warnings = append(o.Warnings, "NodePool "+pool.Name+": "+pause.Message)
		}
	}
}

// AddOrphans adds the servers and disks that are billed, and have no NodeClaim.
func (o *Overview) AddOrphans(rows []cleanup.Row) {
	o.Orphans = rows
	for _, row := range rows {
		o.PerHour += row.PerHour
	}
}
