package rebalancing

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// settlement follows a move from its drain until its old nodes are gone. Only then is it known what the move has saved.
type settlement struct {
	pool     *karpv1.NodePool
	deadline time.Time
	// old includes the nodes of later steps. It is keyed by the NodeClaim's name.
	old map[string]*karpv1.NodeClaim
	// bought names NodeClaims.
	bought sets.Set[string]
	// workloads is those of the pods that were planned for new nodes or for spare room.
	workloads sets.Set[string]
}

// notePurchases finds the replacements, and each server that provisioning buys for an evicted pod which has found no room.
func (s *settlement) notePurchases(present map[string]*karpv1.NodeClaim) {
	oldServers := nodeclaim.Servers(lo.Values(s.old))
	var drains []time.Time
	for name := range s.old {
		if claim := present[name]; claim != nil && claim.DeletionTimestamp != nil {
			drains = append(drains, claim.DeletionTimestamp.Time)
		}
	}
	for name, claim := range present {
		replaces := nodeclaim.Replaces(claim)
		isReplacement := slices.ContainsFunc(replaces, func(id server.ID) bool { return slices.Contains(oldServers, id) })
		isDuringDrain := len(replaces) == 0 && len(drains) > 0 && !claim.CreationTimestamp.Time.Before(lo.Earliest(drains...))
		if isReplacement || isDuringDrain && s.isForEvictedPods(claim) {
			s.bought.Insert(name)
		}
	}
}

func (s *settlement) isForEvictedPods(claim *karpv1.NodeClaim) bool {
	bought, _ := purchase.Of(claim)
	return s.workloads.HasAny(bought.Workloads...)
}

// isOver is also true if a later step has not come in time.
func (s *settlement) isOver(present map[string]*karpv1.NodeClaim, now time.Time) bool {
	return now.After(s.deadline) || len(lo.PickByKeys(present, lo.Keys(s.old))) == 0
}

// outcome compares the old servers that are gone with the new ones that run, at the prices that are billed.
func (s *settlement) outcome(present map[string]*karpv1.NodeClaim, currency string) (saving pricing.Rate, summary string) {
	gone := lo.Values(lo.OmitByKeys(s.old, lo.Keys(present)))
	running := lo.Values(lo.PickByKeys(present, s.bought.UnsortedList()))
	oldPrice := lo.SumBy(gone, nodeclaim.Rate)
	saving = oldPrice - lo.SumBy(running, nodeclaim.Rate)
	return saving, fmt.Sprintf("%s at %s with %s", plansOf(gone), oldPrice.Format(currency), plansOf(running))
}

func plansOf(claims []*karpv1.NodeClaim) string {
	if len(claims) == 0 {
		return "no node"
	}
	return countPlans(lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) string { return claim.Labels[corev1.LabelInstanceTypeStable] }))
}
