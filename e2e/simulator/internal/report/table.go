// Package report shows the results of replays as a table, as JSON and as a chart.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

// Table writes a row for each result. It compares the bills if one of them is stock Karpenter's.
func Table(out io.Writer, results []replay.Result) error {
	var stock float64
	if i := slices.IndexFunc(results, func(r replay.Result) bool { return r.Policy == replay.Stock }); i >= 0 && len(results) > 1 {
		stock = results[i].Bill
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(policy, bill, ofStock string, rest ...any) {
		if stock > 0 {
			bill += "\t" + ofStock
		}
		_, _ = fmt.Fprintf(table, "%s\t%s"+strings.Repeat("\t%v", len(rest))+"\n", slices.Concat([]any{policy, bill}, rest)...) // Flush reports the error.
	}
	row("POLICY", "BILL", "OF STOCK", "SERVERS", "AT PEAK", "MEAN WAIT", "95% WAIT", "NEVER RAN", "EVICTIONS", "LOST WORK", "OUTAGES")
	for _, r := range results {
		row(string(r.Policy), formatBill(r, results), fmt.Sprintf("%.0f%%", 100*r.Bill/stock), r.Servers, r.PeakServers,
			fmt.Sprintf("%.0f s", r.WaitMeanSeconds), fmt.Sprintf("%.0f s", r.WaitP95Seconds), r.NeverRan, r.Evictions,
			fmt.Sprintf("%.1f%%", 100*r.LostWorkShare), r.Outages)
	}
	return table.Flush()
}

// formatBill gives all bills more decimals if any is small.
func formatBill(r replay.Result, all []replay.Result) string {
	decimals := 2
	if slices.ContainsFunc(all, func(other replay.Result) bool { return other.Bill < 1 }) {
		decimals = 4
	}
	return fmt.Sprintf("%.*f %s", decimals, r.Bill, r.Currency)
}

// Warnings says where a bill cannot be taken as it stands.
func Warnings(results []replay.Result) (warnings []string) {
	for _, r := range results {
		warn := func(count int, text string) {
			if count > 0 {
				warnings = append(warnings, fmt.Sprintf("Under %s, %d of the %s", r.Policy, count, text))
			}
		}
		warn(r.NeverRan, "pods never ran. "+cmp.Or(r.Obstacle, "Their rows ended before a node was ready for them")+".")
		warn(r.UnfinishedJobs, "jobs did not finish, and the run gave up on them.")
		warn(r.ServersLeft, "servers never went. The bill has them until the load ended.")
	}
	return warnings
}

// JSON writes one result as an object, and several as a list.
func JSON(out io.Writer, results []replay.Result) error {
	var shown []replay.Result
	for _, r := range results {
		r.Timeline = nil
		r.Bill = rounded(r.Bill, 4)
		r.WaitMeanSeconds = rounded(r.WaitMeanSeconds, 1)
		r.WaitP95Seconds = rounded(r.WaitP95Seconds, 1)
		r.LostWorkShare = rounded(r.LostWorkShare, 6)
		shown = append(shown, r)
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	if len(shown) == 1 {
		return encoder.Encode(shown[0])
	}
	return encoder.Encode(shown)
}

func rounded(value float64, decimals int) float64 {
	return math.Round(value*math.Pow10(decimals)) / math.Pow10(decimals)
}
