package launchpolicy

import (
	"encoding/json"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
)

// storedHistory is the stored format of a History.
type storedHistory struct {
	Cause        backoff.Cause `json:"cause,omitempty"`
	PauseLength  time.Duration `json:"pauseNanoseconds,omitempty"`
	PausedUntil  time.Time     `json:"pausedUntil,omitzero"`
	Message      string        `json:"message,omitempty"`
	FailedClaims []string      `json:"failedClaims,omitempty"`
	LastFailure  time.Time     `json:"lastFailure"`
}

// MarshalJSON returns the stored format.
func (h History) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedHistory{
		Cause: h.Wait.Cause, PauseLength: h.Wait.Length, PausedUntil: h.Wait.Until, Message: h.Message, FailedClaims: h.FailedClaims, LastFailure: h.LastFailure,
	})
}

// UnmarshalJSON reads the stored format.
func (h *History) UnmarshalJSON(text []byte) error {
	var s storedHistory
	if err := json.Unmarshal(text, &s); err != nil {
		return err
	}
	*h = History{Wait: backoff.Wait{Cause: s.Cause, Length: s.PauseLength, Until: s.PausedUntil}, Message: s.Message, FailedClaims: s.FailedClaims, LastFailure: s.LastFailure}
	return nil
}
