package drain

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// repeatInterval keeps an event on an object for as long as its cause lasts. Events expire after an hour.
const repeatInterval = 30 * time.Minute

// Blocked has the reason that core gives a node that a PodDisruptionBudget keeps.
func Blocked(claim *karpv1.NodeClaim, reason protection.Reason, blocker protection.Blocker) events.Event {
	outcome := map[protection.Reason]string{
		protection.Price:       "The node is not removed for price",
		protection.Replacement: "The node's replacement waits",
		protection.Repair:      "The unhealthy node is not replaced",
	}[reason]
	event := kube.Normal(claim, events.DisruptionBlocked, outcome+", because "+blocker.Message)
	event.DedupeValues = []string{string(claim.UID), outcome, string(blocker.Cause)}
	event.DedupeTimeout = repeatInterval
	return event
}

// CannotStartSuccessors is published once for a NodePool, however many of its nodes stay.
func CannotStartSuccessors(pool *karpv1.NodePool, cause string) events.Event {
	event := kube.Warning(pool, "CannotStartSuccessors", "Nodes with a Deployment's last Ready pods are neither consolidated nor replaced, because "+cause)
	event.DedupeValues = []string{string(pool.UID)}
	event.DedupeTimeout = repeatInterval
	return event
}

func successorStarted(workload client.Object, pod *protection.Pod) events.Event {
	return kube.Normal(workload, "SuccessorStarted", fmt.Sprintf("Node %s is to be removed. Pod %s keeps running until its successor is Ready", pod.Node.Name, pod.Name))
}

func successorFailed(claim *karpv1.NodeClaim, failure string) events.Event {
	return kube.Warning(claim, "SuccessorFailed", "The node keeps its pods, and is tried again later: "+failure)
}

func podEvicted(workload client.Object, pod *protection.Pod, removal nodeclaim.Removal, currency string) events.Event {
	reason := string(removal.Reason)
	switch removal.Reason {
	case nodeclaim.ForDaemonSet:
		reason = "a DaemonSet that has no room there"
	case nodeclaim.ForDeletion:
		reason = "the deletion of that node"
	default:
	}
	saving := "which is not done for a saving"
	if removal.SavingPerHour > 0 {
		saving = "which saves " + pricing.FromPerHour(removal.SavingPerHour).Format(currency)
	}
	return kube.Normal(workload, "PodEvicted", fmt.Sprintf("Pod %s was evicted from node %s for %s, %s", pod.Name, pod.Node.Name, reason, saving))
}
