package spend

import (
	"fmt"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Level is one spend limit and its use.
type Level struct {
	// Pool is empty for the cluster's limit.
	Pool        string
	Limit, Used pricing.Rate
	// Returns lists the deleted servers that Used still counts, the earliest first.
	Returns []Return
	// ForRepair is what the replacement of a removed server may cost, even above the limit.
	ForRepair pricing.Rate
}

// Return is a part of the use that ends when a deleted server's paid time does.
type Return struct {
	At   time.Time
	Rate pricing.Rate
}

// Free is the price of the most expensive launch that the limit allows.
func (l Level) Free() pricing.Rate { return max(0, l.Limit-l.Used, l.ForRepair) }

// IsExceeded reports whether the use is above the limit.
func (l Level) IsExceeded() bool { return l.Used > l.Limit }

// Name is the limit as messages call it.
func (l Level) Name() string {
	if l.Pool == "" {
		return "the cluster's spend limit"
	}
	return "the spend limit of NodePool " + l.Pool
}

func (l Level) covers(s Server) bool { return l.Pool == "" || l.Pool == s.Pool }

// Levels is the levels of the limits that apply to a launch. The zero value allows anything.
type Levels []Level

// Lacks returns the first limit that a server of this price would exceed.
func (r Levels) Lacks(price pricing.Rate) (Shortfall, bool) {
	for _, level := range r {
		if price > level.Free() {
			return Shortfall{Level: level, Needed: price}, true
		}
	}
	return Shortfall{}, false
}

// Shortfall is a limit that a launch would exceed.
type Shortfall struct {
	Level
	Needed pricing.Rate
}

// FitsAt is when the launch will fit. It reports false if that needs the removal of a running server, or a higher limit.
func (s Shortfall) FitsAt() (time.Time, bool) {
	used := s.Used
	for _, each := range s.Returns {
		used -= each.Rate
		if used+s.Needed <= s.Limit {
			return each.At, true
		}
	}
	return time.Time{}, false
}

// Describe gives the limit and its use.
func (s Shortfall) Describe(currency string) string {
	return fmt.Sprintf("needs %s; %s is %s, and %s is in use", s.Needed.Format(currency), s.Name(), s.Limit.Format(currency), pricing.Hourly(s.Used.PerHour()))
}

// Explain is Describe, followed by when room returns.
func (s Shortfall) Explain(currency string) string {
	at, returns := s.FitsAt()
	switch {
	case returns:
		return fmt.Sprintf("%s; room returns at %s", s.Describe(currency), at.UTC().Format(time.TimeOnly+" MST"))
	case s.Needed > s.Limit:
		return s.Describe(currency) + "; it fits only if the limit is raised"
	}
	return s.Describe(currency) + "; room returns when a running node has been removed and its paid time has ended, or when the limit is raised"
}

// Levels returns the use of each limit that is set: the price of every billed hour that began within the last period.
func (l *Ledger) Levels(limits Limits, now time.Time) (levels Levels) {
	if limits.Cluster.isSet {
		levels = append(levels, l.level(Level{Limit: limits.Cluster.rate}, limits, now))
	}
	if limits.Pool.isSet {
		levels = append(levels, l.level(Level{Limit: limits.Pool.rate, Pool: limits.PoolName}, limits, now))
	}
	return levels
}

func (l *Ledger) level(level Level, limits Limits, now time.Time) Level {
	var toRepair []server.ID
	for _, s := range l.Servers {
		if !level.covers(s) || !l.isInUse(s, now) {
			continue
		}
		level.Used += s.Rate
		if limits.mayRepair(s) {
			toRepair = append(toRepair, s.ID)
		}
		if s.isGone() {
			level.Returns = append(level.Returns, Return{At: l.inUseUntil(s), Rate: s.Rate})
		}
	}
	for _, id := range toRepair {
		level.ForRepair = max(level.ForRepair, l.allowance([]server.ID{id}, level, now))
	}
	slices.SortFunc(level.Returns, func(a, b Return) int { return a.At.Compare(b.At) })
	return level
}
