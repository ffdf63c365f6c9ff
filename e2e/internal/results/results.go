// Package results prints what benchmarks have measured.
package results

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"text/tabwriter"
)

// Table collects a benchmark's rows from parallel runs. Tabs separate the columns.
type Table struct {
	mu   sync.Mutex
	rows map[string]string
}

// NewTable returns a Table that is printed, sorted, when the test and all its subtests have ended.
func NewTable(tb testing.TB, heading string) *Table {
	tb.Helper()
	t := &Table{rows: map[string]string{}}
	tb.Cleanup(func() {
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintf(w, "\n%s\n", heading)
		for _, key := range slices.Sorted(maps.Keys(t.rows)) {
			_, _ = fmt.Fprintf(w, "%s\t%s\n", key, t.rows[key])
		}
		_ = w.Flush()
	})
	return t
}

// Add adds a row, whose first columns are the key.
func (t *Table) Add(key, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[key] = fmt.Sprintf(format, args...)
}

// Runs is one figure from each repeat of a benchmark.
type Runs []float64

// Median needs at least one run.
func (r Runs) Median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2
}

// Over divides each run by the other's run of the same repeat.
func (r Runs) Over(other Runs) (ratios Runs) {
	for i := range r {
		ratios = append(ratios, r[i]/other[i])
	}
	return ratios
}

func (r Runs) String() string { return r.Format(1) }

// Format shows the median, and the range if the runs differ.
func (r Runs) Format(decimals int) string {
	show := func(value float64) string { return strconv.FormatFloat(value, 'f', decimals, 64) }
	if show(slices.Min(r)) == show(slices.Max(r)) {
		return show(r.Median())
	}
	return fmt.Sprintf("%s (%s to %s)", show(r.Median()), show(slices.Min(r)), show(slices.Max(r)))
}
