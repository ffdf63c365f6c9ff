package simulation

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
)

// PreviewInput is the edits to try on a cluster.
type PreviewInput struct {
	// Edits holds NodePools and NodeClasses as they would be stored. The status of each NodeClass has its template.
	Edits []client.Object
	Hold  billing.Hold
	// Loads is what the controller has stored, by the name of the NodePool.
	Loads map[string]load.History
	// KeepsEmptyNodes is set if CapacityBuffers may need them.
	KeepsEmptyNodes bool
}

// Reason says why a node is removed.
type Reason string

// The reasons.
const (
	Drifted      Reason = "Drifted"
	Rebalanced   Reason = "Rebalanced"
	Consolidated Reason = "Consolidated"
	Empty        Reason = "Empty"
)

// PreviewResult is what the controller would do until nothing more changes. Money is in whole units of the account's currency.
type PreviewResult struct {
	// Nodes holds the running nodes that would be removed, and those that have drifted and are blocked.
	Nodes []Node `json:"nodes"`
	// NewNodes holds the launched nodes that are still there at the end.
	NewNodes []NewNodes `json:"newNodes"`
	Pools    []Pool     `json:"pools"`
	// OverQuota says which quota keeps a drifted node from being replaced.
	OverQuota []string `json:"overQuota,omitempty"`
	// Incomplete is set if the simulation ran out of time. More nodes may then be replaced.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Node is a running node.
type Node struct {
	Pool    string  `json:"pool"`
	Name    string  `json:"name"`
	Plan    string  `json:"plan"`
	PerHour float64 `json:"perHour"`
	Reason  Reason  `json:"reason"`
	// Fields holds the paths of the fields that cause a drift.
	Fields []string `json:"fields,omitempty"`
	Cause  string   `json:"cause"`
	// Blocked says what keeps the node for now.
	Blocked   string     `json:"blocked,omitempty"`
	Workloads []Workload `json:"workloads"`
}

// Workload is the pods of one controller on one node.
type Workload struct {
	// Name is NAMESPACE/NAME, of the Deployment if there is one.
	Name          string `json:"name"`
	Pods          int    `json:"pods"`
	HasVolume     bool   `json:"hasVolume,omitempty"`
	IsOnlyReplica bool   `json:"isOnlyReplica,omitempty"`
	DoNotDisrupt  bool   `json:"doNotDisrupt,omitempty"`
	// BlockingPDBs names the PodDisruptionBudgets that allow no eviction now.
	BlockingPDBs []string `json:"blockingPDBs,omitempty"`
}

// NewNodes is the new nodes of one plan in one NodePool.
type NewNodes struct {
	Pool  string `json:"pool"`
	Plan  string `json:"plan"`
	Count int    `json:"count"`
}

// Pool is one NodePool, before and after.
type Pool struct {
	Name          string  `json:"name"`
	NodesBefore   int     `json:"nodesBefore"`
	NodesAfter    int     `json:"nodesAfter"`
	PerHourBefore float64 `json:"perHourBefore"`
	PerHourAfter  float64 `json:"perHourAfter"`
	// Rounds is how often the disruption budgets must allow more nodes.
	Rounds int `json:"rounds"`
}

// Total adds up the NodePools. They take their rounds at the same time.
func (r PreviewResult) Total() (total Pool) {
	for _, pool := range r.Pools {
		total.NodesBefore += pool.NodesBefore
		total.NodesAfter += pool.NodesAfter
		total.PerHourBefore += pool.PerHourBefore
		total.PerHourAfter += pool.PerHourAfter
		total.Rounds = max(total.Rounds, pool.Rounds)
	}
	return total
}

// Replaced counts the nodes that would be replaced, now or once nothing blocks them. The removal of an empty node is no replacement.
func (r PreviewResult) Replaced() (count int) {
	for _, node := range r.Nodes {
		if node.Reason != Empty {
			count++
		}
	}
	return count
}
