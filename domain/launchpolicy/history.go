package launchpolicy

import (
	"fmt"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

// historyMaxAge is how long the failures of a NodeClass are remembered after the last one.
const historyMaxAge = 24 * time.Hour

// History is the launch failures of one NodeClass since its last working node. The zero value has none. Its JSON is a stored format.
type History struct {
	// Wait is the latest pause, which may have ended. Message says why it began.
	backoff.Wait
	Message string `json:"message,omitempty"`
	// FailedClaims holds the UIDs of the NodeClaims whose nodes failed to start.
	FailedClaims []string  `json:"failedClaims,omitempty"`
	LastFailure  time.Time `json:"lastFailure"`
}

// Paused returns the history after a failure that pauses the NodeClass at once.
func (h History) Paused(cause backoff.Cause, message string, now time.Time) History {
	h.LastFailure = now
	if pause := h.After(cause, now); pause != h.Wait {
		h.Wait = pause
		h.Message = message
	}
	return h
}

// NodeFailed returns the history after a NodeClaim's node failed to start. Several in a row pause the NodeClass.
func (h History) NodeFailed(claimUID, message string, now time.Time) History {
	h.LastFailure = now
	if slices.Contains(h.FailedClaims, claimUID) {
		return h
	}
	h.FailedClaims = append(slices.Clone(h.FailedClaims), claimUID)
	if len(h.FailedClaims) < repair.LaunchFailuresToPause {
		return h
	}
	message = fmt.Sprintf("%d nodes in a row failed to start, and each was billed for an hour; the last one: %s", len(h.FailedClaims), message)
	return h.Paused(backoff.NodesFailToJoin, message, now)
}

// NodeStarted returns the history after a node became usable. If that was after the
// last failure, the count and the back-off start again. A pause that is active continues.
func (h History) NodeStarted(at time.Time) History {
	if at.After(h.LastFailure) {
		h.FailedClaims = nil
		h.Length = 0
	}
	return h
}

// Expired reports whether the history is old enough to be dropped.
func (h History) Expired(now time.Time) bool { return now.Sub(h.LastFailure) > historyMaxAge }
