// Package repair says when a node is unwell enough to be replaced.
package repair

import "time"

// DefaultToleration outlasts a slow first boot and a control-plane upgrade.
const DefaultToleration = 30 * time.Minute

// GPUDeadline is how long after it registers a GPU node may take to report a GPU.
const GPUDeadline = 30 * time.Minute

// Symptom is a state of a Node's Ready condition.
type Symptom string

// The symptoms, spelt as the condition's status.
const (
	// NotReady is a kubelet that reports a fault.
	NotReady Symptom = "False"
	// Silent is a kubelet that no longer reports.
	Silent Symptom = "Unknown"
)

// Rule replaces a node that has shown a symptom for some time.
type Rule struct {
	Symptom Symptom
	After   time.Duration
	// DrainLimit bounds the eviction of the node's pods, which an unwell kubelet may never finish.
	DrainLimit time.Duration
}

// Rules returns the repair policy for a toleration.
func Rules(toleration time.Duration) []Rule {
	return []Rule{
		{Symptom: NotReady, After: toleration, DrainLimit: 10 * time.Minute},
		{Symptom: Silent, After: toleration, DrainLimit: time.Minute},
	}
}
