package protection

import (
	"slices"
	"time"
)

// maxTurnWait is how long a pod that is not Ready holds up the eviction of its workload's next pod.
const maxTurnWait = 10 * time.Minute

// Step is what to do with a pod on a node that is being drained by our choice.
type Step int

// The steps.
const (
	Evict Step = iota
	Wait
	// Release takes the pod out of its ReplicaSet, so that a successor starts.
	Release
	// EvictAlone evicts the pod, and no other of its workload at the same time. AwaitTurn is for those others.
	EvictAlone
	AwaitTurn
)

// NextStep applies the rules once more, just before an eviction. The pod may have been bound late, or have become its workload's last.
func (p *Pod) NextStep(drainBegan, now time.Time) Step {
	switch {
	case p.IsReleased():
		if progress := p.Successor(now); progress == Ready || progress == Orphaned {
			return Evict
		}
		return Wait
	case p.Node.Unprotected || p.Consent == SafeToEvict:
		return Evict
	case p.EndsOnItsNode():
		return Wait
	case !p.isReady():
		return Evict
	case p.IsTied:
		// Its successor cannot start until the others have left too.
		return Evict
	case p.Workload.Succession == NoSurge:
		return p.turn(drainBegan, now)
	case slices.ContainsFunc(p.Workload.Pods, (*Pod).isReadyAndStays):
		return Evict
	case p.Workload.Succession == Surge:
		return Release
	}
	return Wait
}

// turn takes a workload's pods one at a time, if none was Ready on a node that stays when the drain began.
func (p *Pod) turn(drainBegan, now time.Time) Step {
	wasElsewhere := func(other *Pod) bool { return other.isReadyAndStays() && other.ReadySince.Before(drainBegan) }
	isOnItsWay := func(other *Pod) bool {
		return other.IsTerminating || !other.isReady() && now.Sub(other.Created) < maxTurnWait
	}
	switch {
	case slices.ContainsFunc(p.Workload.Pods, wasElsewhere):
		return Evict
	case slices.ContainsFunc(p.Workload.Pods, isOnItsWay):
		return AwaitTurn
	}
	return EvictAlone
}

// DrainBlocker names a pod that the node's drain waits for.
func (n *Node) DrainBlocker() Blocker {
	if i := slices.IndexFunc(n.Pods, (*Pod).IsReleased); i >= 0 {
		return blocked(LastReadyPod, "pod %s runs until its successor is Ready", n.Pods[i].Name)
	}
	if i := slices.IndexFunc(n.Pods, (*Pod).EndsOnItsNode); i >= 0 && !n.Unprotected {
		return n.Pods[i].ownBlocker(Replacement)
	}
	return Blocker{}
}
