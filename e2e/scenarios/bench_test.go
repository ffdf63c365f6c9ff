package scenarios

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
)

var measure = flag.Bool("measure", false, "run the benchmarks, which print figures and judge none")

// table collects a benchmark's rows from parallel runs, and prints them sorted when all have ended.
type table struct {
	mu   sync.Mutex
	rows map[string]string
}

func benchmark(t *testing.T, heading string) *table {
	t.Helper()
	if !*measure {
		t.Skip("a benchmark; run `make bench`")
	}
	t.Parallel()
	results := &table{rows: map[string]string{}}
	t.Cleanup(func() {
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintf(w, "\n%s\n", heading)
		for _, key := range slices.Sorted(maps.Keys(results.rows)) {
			_, _ = fmt.Fprintf(w, "%s\t%s\n", key, results.rows[key])
		}
		_ = w.Flush()
	})
	return results
}

func (t *table) add(key, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[key] = fmt.Sprintf(format, args...)
}
