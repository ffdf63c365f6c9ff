package spend

import (
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Launch is a server that is about to be requested.
type Launch struct {
	ClaimUID string
	Plan     string
	Rate     pricing.Rate
	Limits   Limits
	// Replaces lists the servers that are removed once this one works. All the launches of one replacement have the same list.
	Replaces []server.ID
}

// Decision says whether a launch may go ahead.
type Decision int

// The decisions.
const (
	// WithinLimits means that no limit is exceeded.
	WithinLimits Decision = iota
	// AllowedAsReplacement means that a limit is exceeded until the paid time of the replaced servers ends.
	AllowedAsReplacement
	// MustWait means that the launch is refused.
	MustWait
)

// Admission is a decision, with the limit that is exceeded, if any.
type Admission struct {
	Decision  Decision
	Shortfall Shortfall
}

func (l *Ledger) check(launch Launch, now time.Time) Admission {
	var admission Admission
	for _, level := range l.Levels(launch.Limits, now) {
		if level.Used+launch.Rate <= level.Limit {
			continue
		}
		admission = Admission{Decision: AllowedAsReplacement, Shortfall: Shortfall{Level: level, Needed: launch.Rate}}
		if len(launch.Replaces) == 0 || launch.Rate > l.allowance(launch.Replaces, level, now) {
			admission.Decision = MustWait
			return admission
		}
	}
	return admission
}

// asRepair returns the launch as the replacement of a removed server, if that lets it go ahead.
func (l *Ledger) asRepair(launch Launch, now time.Time) Launch {
	for _, s := range l.Servers {
		repair := launch
		repair.Replaces = []server.ID{s.ID}
		if launch.Limits.mayRepair(s) && l.check(repair, now).Decision != MustWait {
			return repair
		}
	}
	return launch
}

// allowance is how much more a replacement may cost above the limit: the price of what it replaces, less that of the earlier launches in their place.
func (l *Ledger) allowance(replaces []server.ID, level Level, now time.Time) (left pricing.Rate) {
	isReplaced := func(id server.ID) bool { return slices.Contains(replaces, id) }
	if l.isHeldByAnotherReplacement(replaces, level, now) {
		return 0
	}
	for _, s := range l.Servers {
		switch {
		case !level.covers(s) || !l.isInUse(s, now):
		case isReplaced(s.ID) && (s.AwaitsRepair || !s.isGone()):
			left += s.Rate
		case slices.ContainsFunc(s.Replaces, isReplaced):
			left -= s.Rate
		}
	}
	return left
}

// isHeldByAnotherReplacement reports whether the limit is still exceeded because of an earlier replacement.
// That lasts until the paid time of the servers that it replaced has ended.
func (l *Ledger) isHeldByAnotherReplacement(replaces []server.ID, level Level, now time.Time) bool {
	if !level.IsExceeded() {
		return false
	}
	return slices.ContainsFunc(l.Servers, func(other Server) bool {
		if !other.ExceededLimit || !level.covers(other) || !l.isInUse(other, now) || slices.Equal(other.Replaces, replaces) {
			return false
		}
		return slices.ContainsFunc(l.Servers, func(old Server) bool { return slices.Contains(other.Replaces, old.ID) && l.isInUse(old, now) })
	})
}

// Reserve decides on a launch. Unless it must wait, it counts as a server until Cancel, or until listings show that there is none.
func (l *Ledger) Reserve(launch Launch, now time.Time) Admission {
	l.Cancel(launch.ClaimUID)
	if len(launch.Replaces) == 0 && l.check(launch, now).Decision == MustWait {
		launch = l.asRepair(launch, now)
	}
	admission := l.check(launch, now)
	if admission.Decision != MustWait {
		l.Servers = append(l.Servers, Server{
			ClaimUID: launch.ClaimUID, Pool: launch.Limits.PoolName, Plan: launch.Plan, Rate: launch.Rate, From: now,
			Replaces: launch.Replaces, ExceededLimit: admission.Decision == AllowedAsReplacement,
		})
	}
	return admission
}

// Cancel removes the reservation of a launch that made no server.
func (l *Ledger) Cancel(claimUID string) {
	l.Servers = slices.DeleteFunc(l.Servers, func(s Server) bool { return s.isReservationOf(claimUID) })
}
