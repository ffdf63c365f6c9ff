package protection_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// releasedPod is the only pod of a Deployment, released a minute ago on a node that is leaving.
func releasedPod() *protection.Pod {
	pod := addPod(&protection.Node{Departure: protection.Leaving}, deployment(1))
	pod.Released = now.Add(-time.Minute)
	return pod
}

func addSuccessor(released *protection.Pod, departure protection.Departure) *protection.Pod {
	pod := addPod(&protection.Node{Departure: departure}, released.Workload)
	pod.Created = released.Released
	pod.ReadySince = now.Add(-10 * time.Second)
	return pod
}

func TestTheProgressOfASuccessor(t *testing.T) {
	type pod = *protection.Pod
	for name, each := range map[string]struct {
		arrange func(pod)
		want    protection.Progress
	}{
		"none yet":                         {func(pod) {}, protection.Starting},
		"not Ready":                        {func(p pod) { addSuccessor(p, protection.Stays).ReadySince = time.Time{} }, protection.Starting},
		"Ready":                            {func(p pod) { addSuccessor(p, protection.Stays) }, protection.Ready},
		"on a node that is leaving":        {func(p pod) { addSuccessor(p, protection.Leaving) }, protection.Starting},
		"on a node that is about to":       {func(p pod) { addSuccessor(p, protection.AboutToLeave) }, protection.Ready},
		"an older pod on such a node":      {func(p pod) { addSuccessor(p, protection.AboutToLeave).Created = p.Created }, protection.Starting},
		"past the progress deadline":       {func(p pod) { p.Workload.ProgressDeadline = 59 * time.Second }, protection.Failed},
		"refused":                          {func(p pod) { p.Workload.Succession = protection.CreatesNoPods }, protection.Failed},
		"a rollout":                        {func(p pod) { p.Workload.Succession = protection.InRollout }, protection.Cancelled},
		"scaled to zero":                   {func(p pod) { p.Workload.Replicas = 0 }, protection.Cancelled},
		"the Deployment is gone":           {func(p pod) { p.Workload = nil }, protection.Orphaned},
		"past the NodePool's grace period": {func(p pod) { p.Node.ForcedFrom = p.Released }, protection.Failed},
		"within minReadySeconds": {func(p pod) {
			p.Workload.MinReady = 11 * time.Second
			addSuccessor(p, protection.Stays)
		}, protection.Starting},
		"on the same node": {func(p pod) {
			successor := addPod(p.Node, p.Workload)
			successor.Created = p.Released
			successor.ToleratesDrain = true
		}, protection.Failed},
		"one of two": {func(p pod) {
			p.Workload.Replicas = 2
			addPod(p.Node, p.Workload).Released = p.Released
			addSuccessor(p, protection.Stays)
		}, protection.Starting},
		"one of two, after a scale to one": {func(p pod) {
			addPod(p.Node, p.Workload).Released = p.Released
			addSuccessor(p, protection.Stays)
		}, protection.Ready},
	} {
		released := releasedPod()
		each.arrange(released)

		assert.Equal(t, each.want, released.Successor(now), name)
	}
}

func TestASuccessorIsExpectedToStartAsItsPredecessorDid(t *testing.T) {
	for startup, want := range map[time.Duration]time.Duration{90 * time.Second: 105 * time.Second, 50 * time.Minute: 75 * time.Second} {
		pod := addPod(&protection.Node{}, deployment(1))
		pod.ReadySince = pod.Started.Add(startup)

		assert.Equal(t, want, check(protection.Price, pod.Node).SuccessorTime())
	}
	assert.Zero(t, check(protection.Price, oneOfTwo().Node).SuccessorTime())
}

func TestTheLastStepBeforeAnEviction(t *testing.T) {
	type pod = *protection.Pod
	noSurge := func(arrange func(other pod)) func(pod) {
		return func(p pod) {
			p.Workload.Succession = protection.NoSurge
			arrange(p.Workload.Pods[0])
		}
	}
	for name, each := range map[string]struct {
		arrange func(pod)
		want    protection.Step
	}{
		"another pod stays":            {func(pod) {}, protection.Evict},
		"a Job that was bound late":    {func(p pod) { p.RunsToCompletion = true }, protection.Wait},
		"it has become the last":       {last(protection.Surge), protection.Release},
		"the last, in a rollout":       {last(protection.InRollout), protection.Wait},
		"released, with a successor":   {func(p pod) { p.Released = now }, protection.Evict},
		"a replica stays elsewhere":    {noSurge(func(pod) {}), protection.Evict},
		"all replicas leave":           {noSurge(func(other pod) { other.Node.Departure = protection.Leaving }), protection.EvictAlone},
		"a replica is stopping":        {noSurge(func(other pod) { other.IsTerminating = true }), protection.AwaitTurn},
		"a replica has just moved":     {noSurge(func(other pod) { other.ReadySince = now }), protection.EvictAlone},
		"a replica has long been down": {noSurge(func(other pod) { other.ReadySince = time.Time{} }), protection.EvictAlone},
		"a replica is starting": {noSurge(func(other pod) {
			other.ReadySince = time.Time{}
			other.Created = now
		}), protection.AwaitTurn},
		"released, with none": {func(p pod) {
			p.Released = now
			last(protection.Surge)(p)
		}, protection.Wait},
		"a Job in a NodePool that opts out": {func(p pod) {
			p.RunsToCompletion = true
			p.Node.Unprotected = true
		}, protection.Evict},
	} {
		evicted := oneOfTwo()
		evicted.Node.Departure = protection.Leaving
		each.arrange(evicted)

		assert.Equal(t, each.want, evicted.NextStep(now.Add(-time.Minute), now), name)
	}
}

func TestADrainNamesThePodThatWaitsForItsSuccessor(t *testing.T) {
	assert.Equal(t, "pod shop/pod runs until its successor is Ready", releasedPod().Node.DrainBlocker().Message)
}
