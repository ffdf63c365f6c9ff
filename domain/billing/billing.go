// Package billing decides when a node that is no longer needed should be removed:
// as late as possible, but before UpCloud bills its next period.
package billing

import (
	"cmp"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
)

// Period is the billing period. UpCloud bills all of it as soon as it begins.
type Period time.Duration

// Hour is UpCloud's period. Other values are for tests and simulations.
const Hour = Period(time.Hour)

// Hold is the Period for which a node that is not needed is kept, or 0 if none is.
type Hold Period

// Period is UpCloud's, whether or not nodes are kept for it.
func (h Hold) Period() Period { return cmp.Or(Period(h), Hour) }

// TTL is the lifetime timer of an empty node, or 0 if that is off.
type TTL time.Duration

// Karpenter's own delays, which do not shrink with the period.
const (
	// validation is the delay between choosing a node and tainting it.
	validation = 15 * time.Second
	// coreDelay adds a poll, the validation of some other node, and the polls of a teardown.
	coreDelay = validation + 40*time.Second
	// coreRound is one round of disruption under a budget: a poll, a validation, and the step to the drain.
	coreRound = 30 * time.Second
)

// End is when the paid period ends, for a server whose billing began at from.
func (p Period) End(from, now time.Time) time.Time {
	begun := max(0, now.Sub(from)) / time.Duration(p)
	return from.Add((begun + 1) * time.Duration(p))
}

// Count is a duration in periods.
func (p Period) Count(d time.Duration) float64 { return float64(d) / float64(p) }

// Unused is the part of a period that is paid for and still to come, for a server whose billing began at from.
func (p Period) Unused(from, now time.Time) float64 { return p.Count(p.End(from, now).Sub(now)) }

// TooLateToReplace reports whether an ordinary boot, the successors' start and a stop would take the old server into its next period.
func (p Period) TooLateToReplace(node Node, now time.Time) bool {
	// Successors that take much of a period would make it too late at any time.
	successors := min(node.Successors, time.Duration(p)/4)
	return p.End(node.PaidFrom, now).Sub(now) < time.Duration(p)/15+successors
}

// NearlyDue reports whether an empty node's removal is so near that a pod which is moved now should go elsewhere.
// The nodes that were bought with it move their pods this long before their own period ends.
func (p Period) NearlyDue(from, now time.Time) bool {
	lead := min(time.Duration(p)/6+2*coreDelay, time.Duration(p)*2/3)
	return p.End(from, now).Sub(now) <= lead
}

// DeleteStoppedAt is when a server that was stopped from outside is deleted: as late as avoids its next period.
// If that leaves an operator no time to start it again, the server stays for one more period.
func (p Period) DeleteStoppedAt(from, stopped time.Time) time.Time {
	margin := max(time.Duration(p)/30, min(coreRound, time.Duration(p)/2))
	notice := time.Duration(p) / 12
	return p.End(from, stopped.Add(notice+margin)).Add(-margin)
}

// Node is a node that Karpenter might remove.
type Node struct {
	Name     string
	PaidFrom time.Time
	// Grace is the longest that its pods may take to stop.
	Grace time.Duration
	// Successors is how long the successors of its pods take to get Ready, before the drain begins.
	Successors time.Duration
	// HasPods is set if a replacement may have to boot first.
	HasPods bool
	// WellUsed nodes are rarely removed, so no disruption budget is reserved for them.
	WellUsed bool
}

// Pool holds what limits how fast a NodePool's nodes can be removed.
type Pool struct {
	Size int
	// Budget is how many nodes may be disrupted at once, at that time and in a NodePool of that size.
	Budget func(size int, at time.Time) int
	// Observed sizes the margins.
	Observed Observed
}

func (p Pool) schedule() Schedule {
	return func(at time.Time) bool { return p.Budget(max(1, p.Size), at) > 0 }
}

// Window is when a node may be removed.
type Window struct {
	Node

	Opens time.Time
	// PaidUntil is when the node must be gone.
	PaidUntil time.Time
	// Blocked is set if the budgets allow no removal in the rest of the paid period.
	Blocked bool
	// latest is when it must be chosen if nothing is ahead of it.
	latest time.Time
}

// Open reports whether the node should be released for removal now.
func (w Window) Open(now time.Time) bool { return !now.Before(w.Opens) }

// CompareUrgency puts the node first that must be chosen first. The zero value comes before all others.
func (w Window) CompareUrgency(other Window) int {
	return cmp.Or(w.latest.Compare(other.latest), cmp.Compare(w.Name, other.Name))
}

// Windows returns one for each of a NodePool's nodes, the most urgent first.
func (p Period) Windows(nodes []Node, pool Pool, now time.Time) []Window {
	needed := p.margins(pool.Observed)
	windows := make([]Window, len(nodes))
	for i, node := range nodes {
		windows[i] = p.window(node, needed, pool.schedule(), now)
	}
	slices.SortFunc(windows, Window.CompareUrgency)

	// Each node needs the queue to start early enough for the rounds ahead of it.
	var ahead, round time.Duration
	size := pool.Size
	budgetLeft := 0
	for i := range windows {
		if w := &windows[i]; !w.WellUsed {
			if budgetLeft == 0 {
				ahead += round
				round = 0
				budgetLeft = max(1, pool.Budget(size, w.latest))
			}
			size--
			budgetLeft--
			round = max(round, coreRound+needed.drain(w.Node))
			w.Opens = w.latest.Add(-ahead)
			if opens, found := pool.schedule().LastOpen(now, w.Opens); found && opens.Before(w.Opens) {
				w.Opens = opens
			}
		}
	}
	for i := len(windows) - 2; i >= 0; i-- {
		if next := windows[i+1].Opens; next.Before(windows[i].Opens) {
			windows[i].Opens = next
		}
	}
	return windows
}

func (p Period) window(node Node, needed margins, schedule Schedule, now time.Time) Window {
	margin := coreDelay + needed.drain(node) + needed.teardown
	end := p.End(node.PaidFrom, now)
	// The next period can no longer be avoided, so the node stays for it.
	if margin < time.Duration(p) && end.Sub(now) < validation+needed.teardown/8 {
		end = end.Add(time.Duration(p))
	}
	latest := end.Add(-margin)
	lastOpen, found := schedule.LastOpen(now, latest)
	if found && lastOpen.Before(latest) {
		latest = lastOpen
	}
	return Window{Node: node, Opens: latest, PaidUntil: end, Blocked: !found, latest: latest}
}

// scheduleStep is the resolution of a budget's schedule.
const scheduleStep = time.Minute

// Schedule reports whether a NodePool's disruption budgets allow a removal at some time.
type Schedule func(at time.Time) bool

// LastOpen returns the last time between from and until at which a removal can be started and
// carried through before a budget closes. A budget that is open at from, and closes too soon after, still gives from.
func (allows Schedule) LastOpen(from, until time.Time) (_ time.Time, found bool) {
	for at := until; !at.Before(from); at = at.Add(coreDelay).Truncate(scheduleStep).Add(-coreDelay - time.Second) {
		if allows(at) && allows(at.Add(coreDelay)) {
			return at, true
		}
	}
	return from, allows(from)
}

// IsWellUsed reports whether pods request at least half of a node's allocatable CPU or memory.
func IsWellUsed(requested, allocatable capacity.Amounts) bool {
	return 2*requested[capacity.CPU] >= allocatable[capacity.CPU] || 2*requested[capacity.Memory] >= allocatable[capacity.Memory]
}

// shutdownTime is what the kubelet gives the pods that a drain leaves, once its server is shut down.
const shutdownTime = 30 * time.Second

// Drain is the longest grace period of a node's DaemonSet pods, and of its other pods.
type Drain struct {
	Daemons, Others time.Duration
	// NeedsShutdown is set if some pod outlasts the drain.
	NeedsShutdown bool
	// Limit is the node's terminationGracePeriod, if it has one.
	Limit *time.Duration
}

// Length is the longest that the pods may take to stop. DaemonSet pods are drained after the others, and the shutdown comes last.
func (d Drain) Length() time.Duration {
	length := d.Others + d.Daemons
	if d.Limit != nil {
		length = min(length, *d.Limit)
	}
	if d.NeedsShutdown {
		length += shutdownTime
	}
	return length
}
