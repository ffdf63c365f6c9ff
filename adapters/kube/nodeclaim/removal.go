package nodeclaim

import (
	"context"
	"encoding/json"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

// RemovalReason is why a node is drained. The values are stored, and are metric labels.
type RemovalReason string

// The reasons.
const (
	ForEmptiness     RemovalReason = "emptiness"
	ForConsolidation RemovalReason = "consolidation"
	ForRebalancing   RemovalReason = "rebalancing"
	ForDrift         RemovalReason = "drift"
	ForExpiry        RemovalReason = "expiry"
	ForDaemonSet     RemovalReason = "daemonset"
	ForRepair        RemovalReason = "repair"
	// ForDeletion is any NodeClaim that someone else has deleted.
	ForDeletion RemovalReason = "deletion"
)

// Removal is the value of v1alpha2.AnnotationRemoval.
type Removal struct {
	At     time.Time     `json:"at"`
	Reason RemovalReason `json:"reason"`
	// SavingPerHour is that of all the nodes that leave together, in whole currency units.
	SavingPerHour float64 `json:"savingPerHour,omitempty"`
}

// IsOurChoice reports whether the drain may wait for the node's pods.
func (r Removal) IsOurChoice() bool { return r.Reason != ForRepair && r.Reason != ForDeletion }

// StoreRemoval must be followed at once by the NodeClaim's deletion.
func StoreRemoval(ctx context.Context, writer client.Writer, claim *karpv1.NodeClaim, removal Removal) error {
	removal.At = removal.At.UTC().Truncate(time.Second)
	return annotateJSON(ctx, writer, claim, v1alpha2.AnnotationRemoval, removal)
}

// RemovalOf says why the NodeClaim's node is being drained.
func RemovalOf(claim *karpv1.NodeClaim) Removal {
	var stored Removal
	err := json.Unmarshal([]byte(claim.Annotations[v1alpha2.AnnotationRemoval]), &stored)
	// An older annotation is left from a deletion that failed.
	if err == nil && claim.DeletionTimestamp != nil && claim.DeletionTimestamp.Sub(stored.At) < time.Minute {
		return stored
	}
	if Condition(claim, karpv1.ConditionTypeRebooting).IsTrue() || claim.Annotations[v1alpha2.AnnotationRemovedFor] != "" {
		return Removal{Reason: ForRepair}
	}
	return Removal{Reason: ForDeletion}
}

// DriftReason is empty unless the NodeClaim has drifted.
func DriftReason(claim *karpv1.NodeClaim) drift.Reason {
	if drifted := Condition(claim, karpv1.ConditionTypeDrifted); drifted.IsTrue() {
		return drift.Reason(drifted.Reason)
	}
	return ""
}

// ExpiresAt reports false for a NodeClaim that never expires.
func ExpiresAt(claim *karpv1.NodeClaim) (_ time.Time, expires bool) {
	if after := claim.Spec.ExpireAfter.Duration; after != nil {
		return claim.CreationTimestamp.Add(*after), true
	}
	return time.Time{}, false
}

// IsExpired reports whether the NodeClaim's expireAfter has passed at that time.
func IsExpired(claim *karpv1.NodeClaim, at time.Time) bool {
	expiresAt, expires := ExpiresAt(claim)
	return expires && !at.Before(expiresAt)
}

// ForcedFrom is when the NodeClaim's terminationGracePeriod begins to bound the waits for its pods. It is zero if it never does.
func ForcedFrom(claim *karpv1.NodeClaim) time.Time {
	if claim.Spec.TerminationGracePeriod == nil {
		return time.Time{}
	}
	expiresAt, expires := ExpiresAt(claim)
	drifted := TrueSince(claim, karpv1.ConditionTypeDrifted)
	if drifted.IsZero() || !DriftReason(claim).MayForce() || expires && expiresAt.Before(drifted) {
		return expiresAt
	}
	return drifted
}
