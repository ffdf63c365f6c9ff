package protection

import "time"

const (
	// maxRejoinWait is how long the node of a server that was started again is kept from repair, while it boots.
	maxRejoinWait = 10 * time.Minute
	// maxExpiryBudgetUse is how long the drain of an expired node counts against its NodePool's budgets.
	maxExpiryBudgetUse = time.Hour
)

// HasRejoined reports whether the node of a server that was stopped and started is an ordinary node again.
// Repair would otherwise count the stop as a time in which the node was unhealthy.
func HasRejoined(isReady bool, started, now time.Time) bool {
	return isReady || now.Sub(started) >= maxRejoinWait
}

// ExpiryUsesBudget is false for a drain that a PodDisruptionBudget may block for good. It must not stop all other disruption.
func ExpiryUsesBudget(drainBegan, now time.Time) bool {
	return now.Sub(drainBegan) < maxExpiryBudgetUse
}
