package benchmarks

import (
	"flag"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
)

var (
	measure = flag.Bool("measure", false, "run the long benchmarks too")
	logPath = flag.String("log", "", "write the controller's log to this file; for a single run of a fleet")
	repeats = flag.Int("repeats", 3, "how many runs each figure is the median of")
)

func long(t *testing.T) {
	t.Helper()
	if !*measure {
		t.Skip("a benchmark; run `make bench-cost`")
	}
}

// recorded returns the path of a file that is not part of the repository, and may be missing.
func recorded(name string) string { return filepath.Join("../../../../shared", name) }

// repeat runs work several times in parallel, each in a bubble. It gives check the results when the test's subtests have ended.
func repeat[T any](t *testing.T, name string, times int, work func(*testing.T) T, check func([]T)) {
	t.Helper()
	var mu sync.Mutex
	var all []T
	for i := range times {
		t.Run(fmt.Sprint(name, "/", i), func(t *testing.T) {
			t.Parallel()
			result := bubbletest.Measure(t, work)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, result)
		})
	}
	t.Cleanup(func() {
		if len(all) > 0 {
			check(all)
		}
	})
}

// figure picks one figure from each run.
func figure[T any, Number int | float64](all []T, of func(T) Number) results.Runs {
	return lo.Map(all, func(run T, _ int) float64 { return float64(of(run)) })
}
