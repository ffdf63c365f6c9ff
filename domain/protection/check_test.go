package protection_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

var now = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func deployment(replicas int) *protection.Workload {
	return &protection.Workload{ID: "web", Name: "Deployment shop/web", Succession: protection.Surge, Replicas: replicas, ProgressDeadline: 10 * time.Minute}
}

// addPod adds a pod that has been Ready for an hour.
func addPod(node *protection.Node, workload *protection.Workload) *protection.Pod {
	hourAgo := now.Add(-time.Hour)
	pod := &protection.Pod{Name: "shop/pod", Node: node, Workload: workload, Created: hourAgo, Started: hourAgo, ReadySince: hourAgo}
	if node != nil {
		node.Pods = append(node.Pods, pod)
	}
	if workload != nil {
		workload.Pods = append(workload.Pods, pod)
	}
	return pod
}

func check(reason protection.Reason, nodes ...*protection.Node) protection.Verdict {
	return protection.Check(nodes, reason, now)
}

// rows begin with a node that has one of a Deployment's two pods.
var rows = map[string]struct {
	arrange            func(*protection.Pod)
	price, replacement protection.Cause
	// waivable is set if safe-to-evict: "true" on the pod lifts the row.
	waivable bool
}{
	"any other pod":       {func(*protection.Pod) {}, "", "", true},
	"a local volume":      {func(p *protection.Pod) { p.Node.LocalVolume = "disk" }, protection.LocalVolume, protection.LocalVolume, false},
	"scale-down-disabled": {func(p *protection.Pod) { p.Node.ScaleDownDisabled = true }, protection.ScaleDownDisabled, "", false},
	"do-not-disrupt":      {func(p *protection.Pod) { p.DoNotDisrupt = true }, protection.DoNotDisrupt, protection.DoNotDisrupt, false},
	"a host path":         {func(p *protection.Pod) { p.UsesNodeDisk = true }, protection.NodeDisk, "", true},
	"no owner":            {func(p *protection.Pod) { p.Workload = nil }, protection.NoOwner, protection.NoOwner, true},
	"runs to completion":  {func(p *protection.Pod) { p.RunsToCompletion = true }, protection.RunsToCompletion, protection.RunsToCompletion, true},
	"not safe to evict":   {func(p *protection.Pod) { p.Consent = protection.NotSafeToEvict }, protection.NotSafe, "", true},
	"last, with a surge":  {last(protection.Surge), "", "", true},
	"last, and it tolerates the drain": {func(p *protection.Pod) {
		last(protection.Surge)(p)
		p.ToleratesDrain = true
	}, protection.LastReadyPod, "", true},
	"last, with no surge": {last(protection.NoSurge), protection.LastReadyPod, "", true},
	"last, in a rollout":  {last(protection.InRollout), protection.Rollout, protection.Rollout, true},
	"last, with no right": {last(protection.Unreadable), protection.MissingRight, protection.MissingRight, true},
	"last, and refused":   {last(protection.CreatesNoPods), protection.SuccessorRefused, protection.SuccessorRefused, true},
	"just moved":          {func(p *protection.Pod) { p.StaysUntil = now.Add(time.Second) }, protection.RecentlyMoved, "", true},
	"moved a period ago":  {func(p *protection.Pod) { p.StaysUntil = now }, "", "", true},
	"a failed move":       {func(p *protection.Pod) { p.Node.PriceBackOff = now.Add(time.Second) }, protection.BackOff, "", false},
	"a failed drift":      {func(p *protection.Pod) { p.Node.ReplacementBackOff = now.Add(time.Second) }, "", protection.BackOff, false},
	"released":            {func(p *protection.Pod) { p.Released = now }, protection.BackOff, protection.BackOff, false},
}

func last(succession protection.Succession) func(*protection.Pod) {
	return func(p *protection.Pod) {
		p.Workload.Succession = succession
		p.Workload.Pods[0].ReadySince = time.Time{}
	}
}

func oneOfTwo() *protection.Pod {
	web := deployment(2)
	addPod(&protection.Node{}, web)
	return addPod(&protection.Node{}, web)
}

func TestWhatKeepsANode(t *testing.T) {
	for name, row := range rows {
		pod := oneOfTwo()
		row.arrange(pod)
		assert.Equal(t, row.price, check(protection.Price, pod.Node).Keeps().Cause, name)
		assert.Equal(t, row.replacement, check(protection.Replacement, pod.Node).Keeps().Cause, name)
		assert.Equal(t, pod.Node.LocalVolume != "", check(protection.Repair, pod.Node).Keeps().Blocks(), name)

		pod.Consent = protection.SafeToEvict
		isKept := check(protection.Price, pod.Node).Keeps().Blocks() || check(protection.Replacement, pod.Node).Keeps().Blocks()
		assert.Equal(t, row.waivable, !isKept, name)
		assert.Empty(t, check(protection.Price, pod.Node).ToRelease, name)

		pod = oneOfTwo()
		row.arrange(pod)
		pod.Node.Unprotected = true
		assert.Zero(t, check(protection.Price, pod.Node), name)
		losses := []protection.Cause{protection.LocalVolume, protection.NodeDisk, protection.NoOwner}
		assert.Equal(t, slices.Contains(losses, row.price), pod.Node.LosesDataInAMove(), name)
	}
}

func TestWhichPodsMayKeepAnyNode(t *testing.T) {
	for name, c := range map[string]struct {
		pod  protection.Pod
		want bool
	}{
		"a replica":                 {protection.Pod{}, false},
		"a Job's pod":               {protection.Pod{RunsToCompletion: true}, true},
		"a stateful pod":            {protection.Pod{IsStateful: true}, true},
		"one that is safe to evict": {protection.Pod{IsStateful: true, Consent: protection.SafeToEvict}, false},
	} {
		c.pod.Workload = &protection.Workload{}

		assert.Equal(t, c.want, c.pod.MayKeepItsNode(), name)
	}
}

func TestLastCountsEveryNodeThatIsLeavingOrAboutTo(t *testing.T) {
	for name, each := range map[string]struct {
		arrange func(other *protection.Pod)
		isLast  bool
	}{
		"the other stays":            {func(*protection.Pod) {}, false},
		"its node is about to leave": {func(p *protection.Pod) { p.Node.Departure = protection.AboutToLeave }, true},
		"its node is leaving":        {func(p *protection.Pod) { p.Node.Departure = protection.Leaving }, true},
		"it is terminating":          {func(p *protection.Pod) { p.IsTerminating = true }, true},
		"it waits for its successor": {func(p *protection.Pod) { p.Released = now }, true},
	} {
		pod := oneOfTwo()
		each.arrange(pod.Workload.Pods[0])

		assert.Equal(t, each.isLast, len(check(protection.Price, pod.Node).ToRelease) == 1, name)
	}
	pod := oneOfTwo()
	assert.Len(t, check(protection.Price, pod.Node, pod.Workload.Pods[0].Node).ToRelease, 2, "both nodes at once")
}

func TestATerminationGracePeriodBoundsTheWaitsOfDriftButNotThoseForPrice(t *testing.T) {
	node := &protection.Node{ForcedFrom: now.Add(time.Second), TerminationGracePeriod: time.Hour}
	addPod(node, nil)
	addPod(node, deployment(1))
	assert.Equal(t, protection.NoOwner, check(protection.Replacement, node).Blocker.Cause)
	assert.True(t, node.AwaitsPods(now))

	node.ForcedFrom = now
	verdict := check(protection.Replacement, node)
	assert.Zero(t, verdict.Blocker, "the drain waits in its place")
	assert.True(t, verdict.Forced)
	assert.Len(t, verdict.ToRelease, 1)
	assert.Equal(t, protection.NoOwner, check(protection.Price, node).Blocker.Cause)

	node.LocalVolume = "disk"
	assert.Equal(t, protection.LocalVolume, check(protection.Replacement, node).Blocker.Cause, "no drain waits for a volume")
	node.ForcedFrom = now.Add(-time.Hour)
	assert.Zero(t, check(protection.Replacement, node).Blocker)
}

func TestWhatKeepsAStoppedOrUnhealthyServer(t *testing.T) {
	assert.Zero(t, (&protection.Node{ScaleDownDisabled: true}).KeepsStoppedServer())
	assert.Equal(t, protection.DoNotDisrupt, (&protection.Node{DoNotDisrupt: true}).KeepsStoppedServer().Cause)
	assert.Equal(t, protection.LocalVolume, (&protection.Node{LocalVolume: "disk"}).KeepsStoppedServer().Cause)
	assert.Zero(t, check(protection.Repair, &protection.Node{LocalVolume: "disk", IsSpot: true}).Blocker)
}

func TestNoMoveForPriceTakesAWorkloadsLastReadyPodWithoutASuccessor(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		nodes := make([]*protection.Node, rapid.IntRange(1, 5).Draw(t, "nodes"))
		for i := range nodes {
			nodes[i] = &protection.Node{Departure: protection.Departure(rapid.IntRange(0, 2).Draw(t, "departure"))}
		}
		workload := deployment(1)
		workload.Succession = protection.Succession(rapid.IntRange(0, 4).Draw(t, "succession"))
		for range rapid.IntRange(1, 6).Draw(t, "pods") {
			if pod := addPod(rapid.SampledFrom(nodes).Draw(t, "node"), workload); rapid.Bool().Draw(t, "unready") {
				pod.ReadySince = time.Time{}
			}
		}
		leaving := nodes[:rapid.IntRange(1, len(nodes)).Draw(t, "leaving")]

		verdict := check(protection.Price, leaving...)

		var evicted, staying int
		for _, pod := range workload.Pods {
			switch {
			case pod.ReadySince.IsZero():
			case slices.Contains(leaving, pod.Node):
				evicted++
			case pod.Node.Departure == protection.Stays:
				staying++
			}
		}
		assert.True(t, verdict.Blocker.Blocks() || staying > 0 || len(verdict.ToRelease) == evicted)
		assert.False(t, staying > 0 && (verdict.Blocker.Blocks() || len(verdict.ToRelease) > 0), "nothing is kept without need")
	})
}
