package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/apps"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
)

// Health is a node's state in one word.
type Health string

// The states.
const (
	Starting Health = "Starting"
	Ready    Health = "Ready"
	NotReady Health = "NotReady"
	Drifted  Health = "Drifted"
	Draining Health = "Draining"
	// Stopped is a node whose server was stopped from outside.
	Stopped Health = "Stopped"
	// Buffer is an empty node that suits the pods of a CapacityBuffer.
	Buffer Health = "Buffer"
)

// healthOf takes nil for a Node that does not exist.
func healthOf(claim *karpv1.NodeClaim, node *corev1.Node) Health {
	switch _, isStopped := nodeclaim.StopOf(claim); {
	case claim.DeletionTimestamp != nil:
		return Draining
	case isStopped:
		return Stopped
	case !nodeclaim.Initialized(claim) && !nodeclaim.Condition(claim, karpv1.ConditionTypeRebooting).IsTrue():
		return Starting
	case node == nil || !kube.IsReady(node):
		return NotReady
	case nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted).IsTrue():
		return Drifted
	}
	return Ready
}

// disruptionState is what decides whether a node's pods may be evicted, and whether an empty node is needed.
type disruptionState struct {
	pdbs     pdb.Limits
	buffers  []*corev1.Pod
	snapshot *snapshot.Snapshot
}

func (o *Overview) readDisruptionState(ctx context.Context, c *connection.Cluster, objects *snapshot.Objects) disruptionState {
	var s disruptionState
	if err := cmp.Or(objects.ListVolumes(ctx, c), objects.ListWorkloads(ctx, c)); err != nil {
		o.Warnings = append(o.Warnings, "the nodes that a volume or a workload's last pods keep are not all shown: "+err.Error())
	}
	s.snapshot = snapshot.NewSnapshot(objects, c.RecentMoves(ctx), time.Now())
	var err error
	s.pdbs, err = pdb.NewLimits(ctx, c)
	if err != nil {
		o.Warnings = append(o.Warnings, "PodDisruptionBudgets are not shown: "+err.Error())
	}
	for _, buffer := range c.BuffersWithReplicas(ctx) {
		if resolved, err := apps.ResolveCapacityBuffer(ctx, c, &buffer); err == nil {
			s.buffers = append(s.buffers, &corev1.Pod{Spec: resolved.PodTemplateSpec.Spec})
		}
	}
	return s
}

// blocker names what keeps one of the pods from being evicted now, if anything does.
func (s disruptionState) blocker(pods []*corev1.Pod) string {
	now := clock.RealClock{}
	for _, pod := range pods {
		name := client.ObjectKeyFromObject(pod).String()
		blocking, _ := s.pdbs.CanEvictPods([]*corev1.Pod{pod}, now, nil)
		switch {
		case !podutils.IsDisruptable(pod, now, nil):
			return "the do-not-disrupt pod " + name
		case len(blocking) > 0:
			return "PDB " + blocking[0].String()
		}
	}
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return podutils.IsTerminating(pod) && podutils.IsWaitingEviction(pod, now) }); i >= 0 {
		return "the stopping pod " + client.ObjectKeyFromObject(pods[i]).String()
	}
	return ""
}

// suitsABuffer does not say that the node is needed. Only the controller knows that.
func (s disruptionState) suitsABuffer(claim *karpv1.NodeClaim) bool {
	return slices.ContainsFunc(s.buffers, func(pod *corev1.Pod) bool {
		return podspec.FitsOn(pod, claim.Labels, claim.Spec.Taints, claim.Status.Allocatable)
	})
}

// addHealth also corrects what is next for a node that is not healthy.
func (n *Node) addHealth(claim *karpv1.NodeClaim, node *corev1.Node, pods []*corev1.Pod, s disruptionState) {
	n.Status = healthOf(claim, node)
	n.Created = claim.CreationTimestamp.Time
	if n.Status == Draining || n.Status == Drifted {
		n.BlockedBy = s.blocker(pods)
	}
	switch {
	case n.BlockedBy != "":
		n.Next += "; blocked by " + n.BlockedBy
	case n.Status == NotReady && transitionState(claim) == "":
		n.Next = "repaired or replaced, unless it recovers"
	case n.Status == Ready && (n.Next == leavesSoon || n.Next == leavesInTime) && s.suitsABuffer(claim):
		n.Status = Buffer
		n.Next = "empty, and kept while a CapacityBuffer needs it"
	}
}

// warnOfStoppedLaunches says nothing of the controller if its Lease cannot be read.
func (o *Overview) warnOfStoppedLaunches(ctx context.Context, c *connection.Cluster, pools []*karpv1.NodePool) {
	if running, err := c.HasLeader(ctx, metav1.NamespaceAll); err == nil && !running {
		o.Warnings = append(o.Warnings, "the controller is not running, so no node is launched or removed; run `karpenter-upcloud doctor`")
	}
	for _, pool := range pools {
		for _, condition := range pool.Status.Conditions {
			isCause := condition.Type == karpv1.ConditionTypeValidationSucceeded || condition.Type == karpv1.ConditionTypeNodeClassReady
			if isCause && condition.IsFalse() {
				o.Warnings = append(o.Warnings, "NodePool "+pool.Name+" launches no node: "+condition.Message)
			}
		}
	}
}
