// Package quota says what still fits within an UpCloud account's limits.
package quota

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// Limit is UpCloud's name for one of an account's limits.
type Limit string

// The limits that every server counts against.
const (
	Cores Limit = "cores"
	// Memory is in MiB.
	Memory     Limit = "memory"
	GPUs       Limit = "gpus"
	PublicIPv4 Limit = "public_ipv4"
	// TotalStorage is in GiB, as is each tier's own limit.
	TotalStorage Limit = "storage_total"
)

const planPrefix, planSuffix = "cloud_server_", "_plans"

// OfTier is the limit on disks of one tier.
func OfTier(tier plan.Tier) Limit { return "storage_" + Limit(tier) }

// OfPlan is the limit on how many servers of one plan there may be. Few plans have one.
func OfPlan(name string) Limit {
	return Limit(planPrefix + strings.ToLower(strings.ReplaceAll(name, "-", "_")) + planSuffix)
}

// AppliesToServers reports whether the limit applies to servers. An account has many others.
func (l Limit) AppliesToServers() bool {
	return slices.Contains([]Limit{Cores, Memory, GPUs, PublicIPv4, TotalStorage, OfTier(plan.MaxIOPS), OfTier(plan.Standard), OfTier(plan.HDD)}, l) ||
		strings.HasPrefix(string(l), planPrefix) && strings.HasSuffix(string(l), planSuffix)
}

// Format formats an amount with the limit's unit.
func (l Limit) Format(amount int) string { return strings.TrimSpace(fmt.Sprint(amount, " ", l.unit())) }

func (l Limit) unit() string {
	switch {
	case l == Memory:
		return "MiB"
	case strings.HasPrefix(string(l), "storage_"):
		return "GiB"
	}
	return ""
}

// Amounts holds an amount for each of some limits.
type Amounts map[Limit]int

// Plus returns the sum, and changes neither.
func (a Amounts) Plus(other Amounts) Amounts {
	sum := Amounts{}
	maps.Copy(sum, a)
	for limit, amount := range other {
		sum[limit] += amount
	}
	return sum
}

// Minus returns the difference, and changes neither.
func (a Amounts) Minus(other Amounts) Amounts {
	rest := a.Plus(nil)
	for limit, amount := range other {
		rest[limit] -= amount
	}
	return rest
}

// Need is the quota that one server uses.
func Need(p plan.Plan, disk plan.Disk, publicIPv4 bool) Amounts {
	need := Amounts{Cores: p.Cores, Memory: p.MemoryMiB, GPUs: p.GPUs, OfTier(disk.Tier): disk.SizeGB, TotalStorage: disk.SizeGB, OfPlan(p.Name): 1}
	if publicIPv4 {
		need[PublicIPv4] = 1
	}
	return need
}

// Account is what UpCloud reports about an account.
type Account struct {
	// Limits leaves out what has no limit.
	Limits, Used Amounts
	// CreditCents is nil if UpCloud does not report it.
	CreditCents *float64
	// Unreadable lists the limits whose amount or use could not be read. They are not in Limits.
	Unreadable []Limit
	// Trial accounts have a fixed firewall on every server.
	Trial bool
}

// OrLast gives each unreadable limit the amount and the use that an earlier reading had, if it had any.
func (a Account) OrLast(last Account) Account {
	for _, limit := range a.Unreadable {
		if allowed, known := last.Limits[limit]; known {
			a.Limits = a.Limits.Plus(Amounts{limit: allowed})
			if _, read := a.Used[limit]; !read {
				a.Used = a.Used.Plus(Amounts{limit: last.Used[limit]})
			}
		}
	}
	return a
}

// Level is one limit and its usage.
type Level struct {
	Limit Limit
	// Used includes launches in flight.
	Allowed, Used, Reserved int
	// Inferred is set if the level was inferred from a rejection. Its figures count from that time, and only their difference is known.
	Inferred bool
}

// Free is the free quota of the limit.
func (l Level) Free() int { return max(0, l.Allowed-l.Used-l.Reserved) }

// Levels is the account's free quota, with one level for each limit. The zero value allows anything.
type Levels []Level

// Levels returns the free quota. Pending amounts count as used.
func (a Account) Levels(pending, reserve Amounts) Levels {
	var levels Levels
	for limit, allowed := range a.Limits {
		levels = append(levels, Level{Limit: limit, Allowed: allowed, Used: a.Used[limit] + pending[limit], Reserved: reserve[limit]})
	}
	for _, limit := range a.Unreadable {
		// UpCloud enforces the limit itself, but not the reserve.
		if _, known := a.Limits[limit]; !known && reserve[limit] > 0 {
			levels = append(levels, Level{Limit: limit, Reserved: reserve[limit]})
		}
	}
	slices.SortFunc(levels, func(a, b Level) int { return cmp.Compare(a.Limit, b.Limit) })
	return levels
}

// Freeing returns the levels after these amounts are released. A negative amount is taken.
func (r Levels) Freeing(freed Amounts) Levels {
	after := slices.Clone(r)
	for i := range after {
		after[i].Used -= freed[after[i].Limit]
	}
	return after
}

// Lacks returns the first limit that the need would exceed.
func (r Levels) Lacks(need Amounts) (Shortfall, bool) {
	for _, level := range r {
		if needed := need[level.Limit]; needed > level.Free() {
			return Shortfall{Level: level, Needed: needed}, true
		}
	}
	return Shortfall{}, false
}

// Shortfall is a limit that keeps a server from being made.
type Shortfall struct {
	Level

	Needed int
}

func (s Shortfall) String() string {
	needs := fmt.Sprintf("needs %d %s", s.Needed, s.Limit)
	if s.Limit.unit() != "" {
		needs = fmt.Sprintf("needs %s of %s", s.Limit.Format(s.Needed), s.Limit)
	}
	if s.Inferred {
		return fmt.Sprintf("%s; a rejection by UpCloud showed that at most %s are free", needs, s.Limit.Format(s.Free()))
	}
	text := fmt.Sprintf("%s; %d of %s are in use", needs, s.Used, s.Limit.Format(s.Allowed))
	if s.Reserved > 0 {
		text += fmt.Sprintf(", and UPCLOUD_QUOTA_RESERVE keeps %s", s.Limit.Format(s.Reserved))
	}
	return text
}

// Share is how one account limit divides between a cluster's NodePools and everything else.
type Share struct {
	// ForNodePools is the most that the NodePools can use together. Higher NodePool limits can never be reached.
	ForNodePools int
	// OtherServers is what servers outside the NodePools use.
	OtherServers int
}

// Share divides the limit, given what the NodePools' own nodes use of it.
func (l Level) Share(usedByNodePools int) Share {
	others := max(0, l.Used-usedByNodePools)
	return Share{ForNodePools: max(0, l.Allowed-l.Reserved-others), OtherServers: others}
}
