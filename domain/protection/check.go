package protection

import (
	"cmp"
	"slices"
	"time"
)

// Reason is why a node would be removed.
type Reason int

// The reasons.
const (
	// Price is emptiness, consolidation, rebalancing and the lifetime timer.
	Price Reason = iota
	// Replacement is drift and expiry.
	Replacement
	Repair
)

// Verdict says whether some nodes may be removed together.
type Verdict struct {
	Blocker Blocker
	// Delay keeps a move from beginning. It does not stop one that has begun.
	Delay Blocker
	// ToRelease is the pods that need a successor, and Released is those that already wait for one.
	ToRelease, Released []*Pod
	// Forced is set if the nodes go even without those successors.
	Forced bool
}

// Keeps returns what keeps a move from beginning now.
func (v Verdict) Keeps() Blocker { return cmp.Or(v.Blocker, v.Delay) }

// Check applies every rule to the nodes, as if they all left now.
func Check(nodes []*Node, reason Reason, now time.Time) Verdict {
	c := check{reason: reason, now: now, leaving: nodes, hasStayingPod: map[*Workload]bool{}}
	for _, node := range nodes {
		if !node.Unprotected {
			c.addNode(node)
		}
	}
	return c.Verdict
}

type check struct {
	Verdict

	reason  Reason
	now     time.Time
	leaving []*Node
	// hasStayingPod remembers the answers of isLast.
	hasStayingPod map[*Workload]bool
}

func (c *check) addNode(node *Node) {
	c.Blocker = cmp.Or(c.Blocker, node.ownBlocker(c.reason, c.now))
	if c.reason == Repair {
		return
	}
	forced := c.reason == Replacement && node.IsForced(c.now)
	c.Forced = c.Forced || forced
	for _, pod := range node.Pods {
		blocker := c.addPod(pod)
		if !forced {
			c.Blocker = cmp.Or(c.Blocker, blocker)
		}
	}
	c.Delay = cmp.Or(c.Delay, node.delay(c.reason, c.now))
}

// addPod returns what keeps the pod from being moved.
func (c *check) addPod(pod *Pod) Blocker {
	if pod.IsReleased() {
		c.Released = append(c.Released, pod)
		return Blocker{}
	}
	if pod.DoNotDisrupt {
		return blocked(DoNotDisrupt, "pod %s is marked do-not-disrupt", pod.Name)
	}
	if blocker := pod.ownBlocker(c.reason); blocker.Blocks() || pod.Consent == SafeToEvict || !c.isLast(pod) {
		return blocker
	}
	if pod.Workload.Succession == Surge {
		c.ToRelease = append(c.ToRelease, pod)
	}
	return pod.lastPodBlocker(c.reason)
}

// isLast reports whether the pod is Ready, and its workload has no Ready pod on a node that stays.
func (c *check) isLast(pod *Pod) bool {
	if !pod.isReady() {
		return false
	}
	hasStayingPod, known := c.hasStayingPod[pod.Workload]
	if !known {
		hasStayingPod = slices.ContainsFunc(pod.Workload.Pods, func(other *Pod) bool { return other.isReadyAndStays() && !slices.Contains(c.leaving, other.Node) })
		c.hasStayingPod[pod.Workload] = hasStayingPod
	}
	return !hasStayingPod
}

func (p *Pod) isReadyAndStays() bool {
	return p.isReady() && !p.IsReleased() && p.Node != nil && p.Node.Departure == Stays
}

// ownBlocker applies the rules that do not depend on the node's pods.
func (n *Node) ownBlocker(reason Reason, now time.Time) Blocker {
	switch {
	case reason == Repair && n.IsSpot:
		return Blocker{}
	case reason == Replacement && n.IsForced(now.Add(-n.TerminationGracePeriod)):
		return Blocker{}
	case reason == Price && n.ScaleDownDisabled:
		return blocked(ScaleDownDisabled, "it is marked scale-down-disabled")
	case n.LocalVolume != "":
		return blocked(LocalVolume, "it holds the local volume %s", n.LocalVolume)
	}
	return Blocker{}
}

func (n *Node) delay(reason Reason, now time.Time) Blocker {
	backOff := n.ReplacementBackOff
	if reason == Price {
		backOff = n.PriceBackOff
	}
	if len(n.Pods) > 0 && now.Before(backOff) {
		return blocked(BackOff, "the last move of its pods did not finish, and the next may begin at %s", timeOfDay(backOff))
	}
	for _, pod := range n.Pods {
		switch {
		case pod.IsReleased():
			return blocked(BackOff, "the last move of pod %s is being undone", pod.Name)
		case reason == Price && pod.Consent != SafeToEvict && now.Before(pod.StaysUntil):
			return blocked(RecentlyMoved, "pod %s replaces one that was moved, and stays until %s", pod.Name, timeOfDay(pod.StaysUntil))
		}
	}
	return Blocker{}
}

// Pins returns what keeps the pod where it is for price, whatever its workload's other pods do. It is "" if nothing does.
func (p *Pod) Pins() Cause {
	if p.Node.ScaleDownDisabled {
		return ScaleDownDisabled
	}
	if p.UsesNodeDisk && p.Node.LocalVolume != "" {
		return NodeDisk
	}
	return p.ownBlocker(Price).Cause
}

// IsUnmovable reports whether the pod would keep any node that it is bound to.
func (p *Pod) IsUnmovable() bool { return p.DoNotDisrupt || p.ownBlocker(Price).Blocks() }

// MayKeepItsNode adds a stateful pod to those that cannot be moved. It gets no successor first, so it stays whenever it is a last Ready pod.
func (p *Pod) MayKeepItsNode() bool {
	return p.IsUnmovable() || p.IsStateful && p.Consent != SafeToEvict
}

// IsPinned reports whether the node is kept for price, even with no pod.
func (n *Node) IsPinned() bool { return n.ownBlocker(Price, time.Time{}).Blocks() }

// LosesDataInAMove reports whether a volume or a pod of the node would be gone for good, whatever its NodePool says.
func (n *Node) LosesDataInAMove() bool {
	return n.LocalVolume != "" || slices.ContainsFunc(n.Pods, func(p *Pod) bool {
		return p.Consent != SafeToEvict && (p.Workload == nil || p.UsesNodeDisk)
	})
}

// KeepsStoppedServer returns what keeps a server that was stopped from outside, until an operator acts.
func (n *Node) KeepsStoppedServer() Blocker {
	if n.DoNotDisrupt {
		return blocked(DoNotDisrupt, "it is marked do-not-disrupt, or had such a pod")
	}
	return Check([]*Node{n}, Repair, time.Time{}).Blocker
}
