package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

const runs = "runs"

// addProtection corrects what is next for a node that the rules of protection keep.
func (n *Node) addProtection(claim *karpv1.NodeClaim, pods []*corev1.Pod, s disruptionState) {
	name := claim.Status.NodeName
	switch {
	case n.Status == Stopped:
		n.addStop(claim, s)
	case n.Status == Draining && nodeclaim.RemovalOf(claim).IsOurChoice() && n.BlockedBy == "":
		n.keep("draining, and waiting", s.snapshot.Node(name).DrainBlocker())
	case transitionState(claim) != "" && (n.Status != Starting || !nodeclaim.Registered(claim)):
	default:
		n.addBlocker(name, pods, s)
	}
}

func (n *Node) addStop(claim *karpv1.NodeClaim, s disruptionState) {
	stop, _ := nodeclaim.StopOf(claim)
	if !stop.StartedAt.IsZero() {
		n.Next = "takes pods again once it is Ready"
		return
	}
	n.Next = "deleted at " + stop.DeleteAt.Local().Format(time.TimeOnly) + ", unless its server is started again"
	n.keep("kept", s.snapshot.Node(claim.Status.NodeName).KeepsStoppedServer())
}

// addBlocker is for a node that has joined, and is not being removed.
func (n *Node) addBlocker(name string, pods []*corev1.Pod, s disruptionState) {
	switch {
	case n.Status == NotReady || n.Status == Starting:
		n.keep("not replaced, and kept", s.snapshot.Check(protection.Repair, name).Blocker)
	case n.Status == Drifted && n.BlockedBy == "":
		n.keep(n.Next+"; kept", s.snapshot.Check(protection.Replacement, name).Keeps())
	case n.Status == Ready && (n.Next == runs || n.Pods == 0 && strings.HasPrefix(n.Next, "empty")):
		n.keep("kept", cmp.Or(s.snapshot.Check(protection.Price, name).Keeps(), s.pdbBlocker(pods)))
	}
}

func (n *Node) keep(state string, blocker protection.Blocker) {
	// The warning about Deployments that cannot be read covers this. The controller may have the right.
	if !blocker.Blocks() || blocker.Cause == protection.MissingRight {
		return
	}
	n.KeptBy = blocker.Message
	n.Next = fmt.Sprintf("%s at %s an hour: %s", state, pricing.Hourly(n.PerHour), blocker.Message)
}

// pdbBlocker names a PodDisruptionBudget for which core rejects the node, before any rule of ours sees it.
func (s disruptionState) pdbBlocker(pods []*corev1.Pod) protection.Blocker {
	blocking, _ := s.pdbs.CanEvictPods(pods, clock.RealClock{}, nil)
	if len(blocking) == 0 {
		return protection.Blocker{}
	}
	return protection.Blocker{Cause: "PodDisruptionBudget", Message: "PDB " + blocking[0].String() + " allows no eviction"}
}
