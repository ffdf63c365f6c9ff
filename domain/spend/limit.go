// Package spend keeps account of billed hours, and decides whether a launch stays within the spend limits.
package spend

import (
	"errors"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Limit is the most that may be billed per hour. The zero value is no limit.
type Limit struct {
	rate  pricing.Rate
	isSet bool
}

// LimitOf returns a limit of this rate. A limit of 0 allows no launch.
func LimitOf(rate pricing.Rate) Limit { return Limit{rate: rate, isSet: true} }

// LimitFix says how to write a limit.
const LimitFix = "write the most that may be billed per hour as a number with no unit, such as 2.50"

// ParseLimit reads an amount per hour in whole currency units, such as "2.50". Its error completes a sentence about the setting.
func ParseLimit(text string) (Limit, error) {
	const centsPerUnit = 100
	amount, err := pricing.ParseCents(strings.TrimSpace(text), 1)
	if err != nil {
		return Limit{}, errors.New("is not an amount of money")
	}
	return LimitOf(amount * centsPerUnit), nil
}

// Rate reports false if there is no limit.
func (l Limit) Rate() (_ pricing.Rate, isSet bool) { return l.rate, l.isSet }

// Limits is the limits that apply to one NodePool's launches.
type Limits struct {
	Cluster Limit
	// Pool is the limit of the NodePool that is named PoolName.
	Pool     Limit
	PoolName string
	Repairs  Repairs
}

// Repairs says which removed servers a launch may count as the replacement of.
type Repairs int

// The choices.
const (
	NoRepairs Repairs = iota
	// RepairsOwnPool is for a static NodePool, and RepairsAnyPool for pods that have lost their node.
	RepairsOwnPool
	RepairsAnyPool
)

func (l Limits) mayRepair(s Server) bool {
	return s.AwaitsRepair && (l.Repairs == RepairsAnyPool || l.Repairs == RepairsOwnPool && s.Pool == l.PoolName)
}

// Any reports whether a limit is set.
func (l Limits) Any() bool { return l.Cluster.isSet || l.Pool.isSet }
