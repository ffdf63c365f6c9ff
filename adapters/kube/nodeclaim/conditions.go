package nodeclaim

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Condition returns one of the NodeClaim's conditions, or nil. Unlike core's own
// accessor it does not write to the NodeClaim, which may be the cache's copy.
func Condition(claim *karpv1.NodeClaim, conditionType string) *status.Condition {
	return claim.StatusConditions(status.WithObservedOnly()).Get(conditionType)
}

// TrueSince is when a condition became true. It is zero if the condition is not true.
func TrueSince(claim *karpv1.NodeClaim, conditionType string) time.Time {
	if condition := Condition(claim, conditionType); condition.IsTrue() {
		return condition.LastTransitionTime.Time
	}
	return time.Time{}
}

// Registered reports whether the NodeClaim's node has joined.
func Registered(claim *karpv1.NodeClaim) bool {
	return Condition(claim, karpv1.ConditionTypeRegistered).IsTrue()
}

// Initialized reports whether the NodeClaim's node is usable.
func Initialized(claim *karpv1.NodeClaim) bool {
	return Condition(claim, karpv1.ConditionTypeInitialized).IsTrue()
}

// BootTime is how long the node took to become usable. It is not known after a reboot, when the node has been initialized again.
func BootTime(claim *karpv1.NodeClaim) (_ time.Duration, known bool) {
	initialized := TrueSince(claim, karpv1.ConditionTypeInitialized)
	return initialized.Sub(claim.CreationTimestamp.Time), !initialized.IsZero() && Condition(claim, karpv1.ConditionTypeRebooting) == nil
}
