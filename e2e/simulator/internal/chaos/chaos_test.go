package chaos_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/chaos"
)

var (
	firstSeed = flag.Uint64("chaos.first", 1, "the first seed")
	seeds     = flag.Uint64("chaos.seeds", 1, "how many seeds to run")
	launches  = flag.Int("chaos.launches", 20, "the least number of servers that each seed creates")
	kills     = flag.Int("chaos.kills", 3, "the least number of times that each seed kills the controller")
	logs      = flag.String("chaos.logs", "../../../../bin/results/chaos", "the directory in which a seed that fails keeps its log")
)

func TestChaos(t *testing.T) {
	t.Parallel()
	require.NoError(t, os.MkdirAll(*logs, 0o750))
	var mu sync.Mutex
	total := chaos.Report{Checks: map[string]int{}}
	t.Cleanup(func() { logTotal(t, total) })
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			report := runSeed(t, seed)
			mu.Lock()
			defer mu.Unlock()
			total.Launches += report.Launches
			total.Kills += report.Kills
			total.Faults += report.Faults
			total.Length += report.Length
			total.Violations = append(total.Violations, report.Violations...)
			for rule, decisions := range report.Checks {
				total.Checks[rule] += decisions
			}
		})
	}
}

func runSeed(t *testing.T, seed uint64) chaos.Report {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(*logs, fmt.Sprint("seed-", seed)))
	require.NoError(t, err)
	report := bubbletest.Measure(t, func(t *testing.T) chaos.Report {
		report, err := chaos.Run(t.Context(), chaos.Options{Seed: seed, Launches: *launches, Kills: *kills, LogPath: path + ".log"})
		require.NoError(t, err)
		return report
	})
	t.Logf("%d launches and %d kills in %.0f hours", report.Launches, report.Kills, report.Length.Hours())
	if len(report.Violations) == 0 {
		require.NoError(t, os.Remove(path+".log"))
		return report
	}
	// The seed's next run may pass, and must not remove this one's record.
	kept := path + time.Now().Format("-20060102-150405")
	require.NoError(t, os.Rename(path+".log", kept+".log"))
	require.NoError(t, os.WriteFile(kept+".timeline", []byte(strings.Join(report.Violations, "\n")+"\n\n"+report.Timeline+"\n"), 0o600))
	t.Errorf("%d violations, the first of them: %s\nSee %s.timeline and %[3]s.log. Run it again with `make chaos-seeds FIRST=%d SEEDS=1`.",
		len(report.Violations), report.Violations[0], kept, seed)
	return report
}

func logTotal(t *testing.T, total chaos.Report) {
	t.Helper()
	t.Logf("total: %d seeds, %.0f days, %d launches, %d kills, %d faults, %d violations",
		*seeds, total.Length.Hours()/24, total.Launches, total.Kills, total.Faults, len(total.Violations))
	for _, rule := range slices.Sorted(maps.Keys(total.Checks)) {
		t.Logf("checked %6d times: %s", total.Checks[rule], rule)
	}
}
