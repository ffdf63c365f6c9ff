package disruption

import (
	"fmt"
	"strconv"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

func disruptionPaused(claim *karpv1.NodeClaim, cause string) events.Event {
	return kube.Warning(claim, "DisruptionPaused", fmt.Sprintf("NodeClaim %s is not disrupted: %s", claim.Name, cause))
}

func noHeadroom(claim *karpv1.NodeClaim, obstacle offer.Obstacle) events.Event {
	return kube.Warning(claim, "NoHeadroom", fmt.Sprintf(
		"The node should be replaced, but its replacement cannot launch first: %s; raise the quota, or delete NodeClaim %s and accept a gap", obstacle.Message, claim.Name))
}

func replacementWaits(claim *karpv1.NodeClaim, obstacle offer.Obstacle) events.Event {
	return kube.Warning(claim, string(obstacle.Reason), "The node's replacement must wait: "+obstacle.Message)
}

func heldForPaidTime(claim *karpv1.NodeClaim, window billing.Window) events.Event {
	const layout = "15:04:05 MST"
	next := "if it is still not needed, its removal starts at about " + window.Opens.UTC().Format(layout)
	if window.Blocked {
		next = "its NodePool's disruption budgets allow no removal before then, so another hour will be billed"
	}
	event := kube.Normal(claim, "HeldForPaidTime", fmt.Sprintf(
		"The server is paid for until %s, so the node stays and takes new pods; %s", window.PaidUntil.UTC().Format(layout), next))
	// One event for each billing period is enough, even if the window moves.
	event.DedupeValues = []string{string(claim.UID), window.PaidUntil.String(), strconv.FormatBool(window.Blocked)}
	event.DedupeTimeout = 30 * time.Minute
	return event
}

func notWorthMoving(claim *karpv1.NodeClaim, refusal rebalance.Refusal) events.Event {
	event := kube.Normal(claim, "NotWorthMoving", fmt.Sprintf("The node stays for now, because %s", refusal))
	event.DedupeTimeout = 30 * time.Minute
	return event
}

func ttlExpired(claim *karpv1.NodeClaim, ttl time.Duration) events.Event {
	return kube.Normal(claim, "LifetimeOver", fmt.Sprintf("The node is empty at the end of its UPCLOUD_NODECLAIM_TTL of %s, and is removed", ttl))
}
