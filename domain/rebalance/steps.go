package rebalance

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
)

// AllowsSteps reports whether a NodePool is steady enough for a move in steps. Its first step costs money, and only the last one saves.
// sincePlanned is the periods since room was last bought for one of its later nodes. Those are still there, so that step has failed.
func AllowsSteps(recent load.Recent, sincePlanned float64) bool {
	return recent.IsSteady() && sincePlanned >= maxBackOffPeriods
}

// Steps divides the nodes of a move that exceeds the budget. The later ones leave when they are due, into the room that the first step buys.
func Steps(nodes []Node, budget int) (first, later []Node) {
	if len(nodes) <= budget {
		return nodes, nil
	}
	for _, node := range nodes {
		if node.Due && len(first) < budget {
			first = append(first, node)
		} else {
			later = append(later, node)
		}
	}
	return first, later
}

// LastStepBy is when a move that begins now should be over. Each of its nodes is due within a period, and the budget may keep it for one more.
func LastStepBy(period billing.Period, now time.Time) time.Time {
	return now.Add(2*time.Duration(period) + drainTime)
}

// drainTime is more than the boot and the drain of one step take.
const drainTime = 15 * time.Minute
