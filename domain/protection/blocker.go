package protection

import (
	"fmt"
	"time"
)

// Cause is the kind of thing that keeps a node. Its values are metric labels.
type Cause string

// The causes.
const (
	LocalVolume       Cause = "LocalVolume"
	NodeDisk          Cause = "NodeDisk"
	ScaleDownDisabled Cause = "ScaleDownDisabled"
	DoNotDisrupt      Cause = "DoNotDisrupt"
	NoOwner           Cause = "NoOwner"
	RunsToCompletion  Cause = "RunsToCompletion"
	NotSafe           Cause = "NotSafeToEvict"
	LastReadyPod      Cause = "LastReadyPod"
	Rollout           Cause = "Rollout"
	SuccessorRefused  Cause = "SuccessorRefused"
	MissingRight      Cause = "MissingRight"
	RecentlyMoved     Cause = "RecentlyMoved"
	BackOff           Cause = "BackOff"
	SharedNode        Cause = "SharedNode"
	LessSpread        Cause = "LessSpread"
	Backlog           Cause = "Backlog"
)

// Blocker is what keeps a node. The zero value means that nothing does.
type Blocker struct {
	Cause Cause
	// Message completes the sentence "The node stays, because ...".
	Message string
}

// Blocks is false for the zero value.
func (b Blocker) Blocks() bool { return b.Cause != "" }

func blocked(cause Cause, format string, args ...any) Blocker {
	return Blocker{cause, fmt.Sprintf(format, args...)}
}

func timeOfDay(at time.Time) string { return at.UTC().Format("15:04:05 MST") }

// ownBlocker applies the rules that do not depend on the workload's other pods.
func (p *Pod) ownBlocker(reason Reason) Blocker {
	switch {
	case p.Consent == SafeToEvict || p.IsReleased():
		return Blocker{}
	case reason == Price && p.Consent == NotSafeToEvict:
		return blocked(NotSafe, "pod %s is marked safe-to-evict: false", p.Name)
	case p.Workload == nil:
		return blocked(NoOwner, "pod %s has no owner, so nothing would create it again", p.Name)
	case p.RunsToCompletion:
		return blocked(RunsToCompletion, "pod %s runs to completion", p.Name)
	case reason == Price && p.UsesNodeDisk:
		return blocked(NodeDisk, "pod %s has a volume on the node's own disk", p.Name)
	}
	return Blocker{}
}

// lastPodBlocker is for one of a workload's last Ready pods.
func (p *Pod) lastPodBlocker(reason Reason) Blocker {
	subject := fmt.Sprintf("pod %s is a last Ready pod of %s", p.Name, p.Workload.Name)
	switch p.Workload.Succession {
	case InRollout:
		return blocked(Rollout, "%s, which is in a rollout", subject)
	case CreatesNoPods:
		return blocked(SuccessorRefused, "%s, whose new pods Kubernetes refuses", subject)
	case Unreadable:
		return blocked(MissingRight, "%s, which cannot be read", subject)
	case NoSurge:
		if reason == Price {
			return blocked(LastReadyPod, "%s, which cannot start a successor first", subject)
		}
	case Surge:
		if reason == Price && p.ToleratesDrain {
			return blocked(LastReadyPod, "%s, whose successor would tolerate the taint of the node that it must leave", subject)
		}
	}
	return Blocker{}
}
