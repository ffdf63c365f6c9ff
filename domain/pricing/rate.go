// Package pricing calculates what a node costs, in exact arithmetic.
package pricing

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Rate is a price per hour, in millionths of a cent of the account's currency.
// UpCloud quotes four decimals of a cent, so sums and products are exact.
type Rate int64

// Cent is one cent an hour.
const Cent Rate = 1_000_000

// maxRate keeps a rate times any disk size far inside int64.
const maxRate = 100_000_000 * Cent

// The exponent is bounded because big.Rat would expand any that it is given.
var decimal = regexp.MustCompile(`^[0-9]{1,20}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?$`)

// ParseCents reads a decimal number of cents that buys the given number of
// units, and returns the rate of one unit. Any remainder rounds up, so that
// nothing with a price is ever free.
func ParseCents(cents string, units int) (Rate, error) {
	if !decimal.MatchString(cents) || units < 1 {
		return 0, fmt.Errorf("%.40q cents for %d units is not a price", cents, units)
	}
	exact, _ := new(big.Rat).SetString(cents)
	exact.Mul(exact, big.NewRat(int64(Cent), int64(units)))
	if exact.Cmp(big.NewRat(int64(maxRate), 1)) > 0 {
		return 0, fmt.Errorf("%s cents an hour is too high to be a valid price", cents)
	}
	rate := Rate(new(big.Int).Quo(exact.Num(), exact.Denom()).Int64())
	if !exact.IsInt() {
		rate++
	}
	return rate, nil
}

// Cents formats the rate exactly, as ParseCents reads it: "2.2321".
func (r Rate) Cents() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%06d", r/Cent, r%Cent), "0"), ".")
}

// PerHour is the rate in whole currency units, for interfaces that want a float.
func (r Rate) PerHour() float64 { return float64(r) / float64(100*Cent) }

// FromPerHour is the inverse of PerHour, to the nearest Rate.
func FromPerHour(units float64) Rate {
	return Rate(min(units*float64(100*Cent), float64(maxRate)) + 0.5)
}

// Hourly formats an amount per hour, in whole currency units: "0.0307". All text for people shows prices this way.
func Hourly(amount float64) string { return fmt.Sprintf("%.4f", amount) }

// Total formats a monthly amount or a balance, in whole currency units: "20.00".
func Total(amount float64) string { return fmt.Sprintf("%.2f", amount) }

// Format is the rate with its unit: "0.0307 EUR/hour".
func (r Rate) Format(currency string) string { return Hourly(r.PerHour()) + " " + currency + "/hour" }
