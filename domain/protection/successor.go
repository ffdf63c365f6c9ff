package protection

import (
	"slices"
	"time"
)

const (
	// maxSuccessorWait bounds a Deployment's progress deadline, because the move counts against a disruption budget meanwhile.
	maxSuccessorWait = time.Hour
	// clockSkew is allowed between the controller and the API server, whose timestamps are whole seconds.
	clockSkew = 5 * time.Second
	// schedulingTime is what a successor takes to be created, to get its toleration and to be bound.
	schedulingTime = 15 * time.Second
	// usualStartup is assumed for a pod whose own start-up can no longer be seen.
	usualStartup = time.Minute
)

// Progress is how far a released pod's successor is.
type Progress int

// The states of a successor.
const (
	Starting Progress = iota
	Ready
	// Failed is a successor that Kubernetes refuses or puts on the same node, or that is not Ready in time.
	Failed
	// Cancelled is a Deployment that has been scaled to zero or has begun a rollout. It gets its pod back.
	Cancelled
	// Orphaned is a pod whose ReplicaSet is gone.
	Orphaned
)

// Successor returns the progress for a released pod.
func (p *Pod) Successor(now time.Time) Progress {
	w := p.Workload
	switch {
	case w == nil:
		return Orphaned
	case w.Replicas == 0 || w.Succession != Surge && w.Succession != CreatesNoPods:
		return Cancelled
	case p.hasSuccessor(now):
		return Ready
	case w.Succession == CreatesNoPods || now.Sub(p.Released) > p.successorWait(now) || slices.ContainsFunc(p.Node.Pods, p.isMisplacedSuccessor):
		return Failed
	}
	return Starting
}

// isMisplacedSuccessor takes a pod on the same node. It would need a successor itself.
func (p *Pod) isMisplacedSuccessor(other *Pod) bool {
	return other.Workload == p.Workload && other.ToleratesDrain && !other.IsReleased() && !other.Created.Before(p.Released)
}

// hasSuccessor requires one successor for each released pod of the workload, because they cannot be told apart.
func (p *Pod) hasSuccessor(now time.Time) bool {
	var released, successors int
	for _, other := range p.Workload.Pods {
		if other.IsReleased() && !other.IsTerminating {
			released++
		}
		if other.succeeds(p, now) {
			successors++
		}
	}
	return successors >= min(max(released, 1), p.Workload.Replicas)
}

// succeeds accepts a new pod on a node that is about to leave, because there may be no room elsewhere.
func (p *Pod) succeeds(released *Pod, now time.Time) bool {
	if !p.isReady() || p.IsReleased() || p.Node == nil || p.Node == released.Node {
		return false
	}
	if p.Workload.MinReady > 0 && now.Sub(p.ReadySince) < p.Workload.MinReady {
		return false
	}
	isNew := p.Created.After(released.Released.Add(-clockSkew))
	return p.Node.Departure == Stays || p.Node.Departure == AboutToLeave && isNew
}

func (p *Pod) successorWait(now time.Time) time.Duration {
	wait := min(p.Workload.ProgressDeadline, maxSuccessorWait)
	if p.Node.IsForced(now) {
		return min(wait, p.Node.TerminationGracePeriod)
	}
	return wait
}

// SuccessorTime is how long the slowest successor is expected to take. Each is taken to start as its predecessor did.
func (v Verdict) SuccessorTime() (longest time.Duration) {
	for _, pod := range v.ToRelease {
		startup := pod.ReadySince.Sub(pod.Started)
		// The pod has been not Ready since its start.
		if startup < 0 || startup > min(pod.Workload.ProgressDeadline, maxSuccessorWait) {
			startup = usualStartup
		}
		longest = max(longest, schedulingTime+startup+pod.Workload.MinReady)
	}
	return longest
}
