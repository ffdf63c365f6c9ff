package drift

import "time"

const (
	// daemonSetWait leaves time for stopping pods, or for preemption, to make room.
	daemonSetWait = 30 * time.Second
	// daemonSetRetry is the age from which a node is replaced for a DaemonSet that it was itself launched for.
	daemonSetRetry = 24 * time.Hour
)

// DaemonSetPod is a DaemonSet's pod that is pending, because its node has no room for it.
type DaemonSetPod struct {
	Created time.Time
	// FitsANewNode is set if a new node of the same NodePool would be planned with room for it, beside any of the node's other pods.
	FitsANewNode bool
	// WasPlanned is set if the node was launched to make room for this revision of the DaemonSet.
	WasPlanned  bool
	NodeCreated time.Time
}

// ReplacesItsNode ignores a pod that was already pending when the controller was upgraded, because an upgrade replaces no node.
func (p DaemonSetPod) ReplacesItsNode(upgraded, now time.Time) bool {
	wouldRepeat := p.WasPlanned && now.Sub(p.NodeCreated) < daemonSetRetry
	return p.FitsANewNode && !wouldRepeat && !p.Created.Before(upgraded) && now.Sub(p.Created) >= daemonSetWait
}
