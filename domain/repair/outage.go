package repair

import "time"

// HealthCounts counts the nodes that have worked at some time.
type HealthCounts struct{ Total, Unhealthy int }

// With counts one more node.
func (c HealthCounts) With(ready bool) HealthCounts {
	c.Total++
	if !ready {
		c.Unhealthy++
	}
	return c
}

// IsOutage reports whether so many nodes are unhealthy that the cause must be
// the network or the control plane. Replacing them would not help.
func (c HealthCounts) IsOutage() bool { return c.Unhealthy >= 2 && 2*c.Unhealthy > c.Total }

// OutageCoolDown is how long nodes get to become Ready again after an outage has ended.
func OutageCoolDown(toleration time.Duration) time.Duration { return min(toleration, 5*time.Minute) }

// Outage remembers when an outage was last seen. The zero value has seen none.
type Outage struct{ LastSeen time.Time }

// Observe returns the state after a count of Karpenter's nodes and of all nodes. An outage in either counts.
func (o Outage) Observe(managed, all HealthCounts, now time.Time) Outage {
	if managed.IsOutage() || all.IsOutage() {
		o.LastSeen = now
	}
	return o
}

// Active reports whether there is an outage, or its cool-down is still running.
func (o Outage) Active(toleration time.Duration, now time.Time) bool {
	return now.Sub(o.LastSeen) <= OutageCoolDown(toleration)
}
