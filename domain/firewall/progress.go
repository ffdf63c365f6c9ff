package firewall

import "time"

// PropagationDelay is the longest that UpCloud says a change of the firewall takes to apply. A firewall
// that is on before its rules apply drops all traffic.
const PropagationDelay = 2 * time.Minute

// Progress is how far a server's firewall is. It is stored after each step, so any controller can take the next.
// The zero value means that the provider has not changed the firewall. Its JSON is a stored format.
type Progress struct {
	// Began is set before the first change. WasOn says whether the user had turned the firewall on, and still has rules in it.
	Began bool `json:"began"`
	WasOn bool `json:"wasOn,omitempty"`
	// Digest is that of the policy whose rules were written last. It is empty before that, and once the firewall has been turned off again.
	Digest string `json:"digest,omitempty"`
	// ChangedAt is when the rules were written, or the firewall was turned off.
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// Covered is set once those rules apply.
	Covered bool `json:"covered,omitempty"`
}

// Step is the next thing to do to a server's firewall.
type Step int

// The steps. A policy is applied by Begin, WriteRules, Wait and TurnOn. It is removed by TurnOff, Wait and RemoveRules.
const (
	Done Step = iota
	Begin
	WriteRules
	Wait
	TurnOn
	TurnOff
	RemoveRules
)

// Next returns the step towards a policy, which is nil if the NodeClass has no firewall.
func (p Progress) Next(wanted *Policy, now time.Time) Step {
	switch {
	case wanted == nil:
		return p.nextToRemove(now)
	case !p.Began:
		return Begin
	case p.Digest != wanted.Digest():
		return WriteRules
	case p.Covered:
		return Done
	case p.PropagationLeft(now) > 0:
		return Wait
	}
	return TurnOn
}

func (p Progress) nextToRemove(now time.Time) Step {
	switch {
	case !p.Began:
		return Done
	case p.WasOn:
		return RemoveRules
	case p.Digest != "":
		return TurnOff
	case p.PropagationLeft(now) > 0:
		return Wait
	}
	return RemoveRules
}

// PropagationLeft is how much longer the last change may take to apply.
func (p Progress) PropagationLeft(now time.Time) time.Duration {
	return max(0, p.ChangedAt.Add(PropagationDelay).Sub(now))
}
