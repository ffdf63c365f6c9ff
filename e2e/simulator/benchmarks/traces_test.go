package benchmarks

import (
	"bytes"
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var (
	ownLoads = flag.Bool("own-loads", false, "use the simulator's own loads, even if the recorded traces are there")
	kills    = flag.Bool("kills", false, "kill the controller every hour")
)

// killInterval is a little over an hour, so that the kills meet each part of a paid hour.
const killInterval = time.Hour + 67*time.Second

// load is a trace with the thresholds of the default policy, which are a little above the spread of its runs. A name that ends in .csv is that of a recorded trace.
type load struct {
	name string
	// groupPlan is empty if the load is not run on a node group.
	groupPlan string

	bill, waitSeconds, evictions float64
}

const groupPlan = "STARTER-4xCPU-8GB"

var (
	recordedLoads = []load{
		{name: "long-jobs.csv", bill: 30, waitSeconds: 25, evictions: 15},
		{name: "web.csv", groupPlan: groupPlan, bill: 22.2, waitSeconds: 25.5, evictions: 800},
		{name: "ci.csv", groupPlan: groupPlan, bill: 15.1, waitSeconds: 23, evictions: 0},
		{name: "batch.csv", bill: 2.75, waitSeconds: 21, evictions: 25},
	}
	builtInLoads = []load{
		{name: "web", groupPlan: groupPlan, bill: 6.4, waitSeconds: 26, evictions: 220},
		{name: "ci", groupPlan: groupPlan, bill: 3.45, waitSeconds: 21, evictions: 0},
		{name: "batch", groupPlan: groupPlan, bill: 1.8, waitSeconds: 14, evictions: 25},
	}
)

func loads() (_ []load, description string) {
	if _, err := os.Stat(recorded("bill")); err != nil || *ownLoads {
		return builtInLoads, "the simulator's own loads and the sample catalog, in place of the recorded traces"
	}
	return recordedLoads, "the recorded traces and catalog"
}

func (l load) request(t *testing.T, policy replay.Policy) replay.Request {
	t.Helper()
	request := replay.Request{Policy: policy, NodeGroupPlan: l.groupPlan}
	if *kills {
		request.KillInterval = killInterval
	}
	if generate, isBuiltIn := trace.Loads[l.name]; isBuiltIn {
		request.Trace = generate(1)
		request.Catalog = upcloudtest.SampleCatalog()
		return request
	}
	text, err := os.ReadFile(recorded("bill/" + l.name))
	require.NoError(t, err)
	request.Trace, err = trace.Read(l.name, bytes.NewReader(text))
	require.NoError(t, err)
	request.Catalog = testenv.WholeCatalog()
	return request
}

// outcome is one run of a trace.
type outcome struct {
	replay.Result

	CPUSeconds float64
}

func run(t *testing.T, request replay.Request) outcome {
	t.Helper()
	result, err := replay.Run(t.Context(), request, func(float64) {})
	require.NoError(t, err)
	require.Zero(t, result.ServersLeft+result.UnfinishedJobs)
	return outcome{result, bubble.CPUTime().Seconds()}
}

// summary holds each figure of each run.
type summary struct {
	Bill, Servers, Replacements, PeakServers, WaitMeanSeconds, WaitP95Seconds, Evictions, LostWorkShare, Outages results.Runs
}

func summarize(all []outcome) summary {
	return summary{
		Bill:            figure(all, func(o outcome) float64 { return math.Round(o.Bill*1e4) / 1e4 }),
		Servers:         figure(all, func(o outcome) int { return o.Servers }),
		Replacements:    figure(all, func(o outcome) int { return o.Replacements }),
		PeakServers:     figure(all, func(o outcome) int { return o.PeakServers }),
		WaitMeanSeconds: figure(all, func(o outcome) float64 { return math.Round(o.WaitMeanSeconds*10) / 10 }),
		WaitP95Seconds:  figure(all, func(o outcome) float64 { return math.Round(o.WaitP95Seconds) }),
		Evictions:       figure(all, func(o outcome) int { return o.Evictions }),
		LostWorkShare:   figure(all, func(o outcome) float64 { return o.LostWorkShare }),
		Outages:         figure(all, func(o outcome) int { return o.Outages }),
	}
}

const summaryHeading = "bill in EUR\tservers\tof those, replacements\tat the peak\twait in seconds: mean\t95th percentile\tevictions\toutages"

func (s summary) String() string {
	return strings.Join([]string{
		s.Bill.Format(2), s.Servers.Format(0), s.Replacements.Format(0), s.PeakServers.Format(0), s.WaitMeanSeconds.Format(0),
		s.WaitP95Seconds.Format(0), s.Evictions.Format(0), s.Outages.Format(0),
	}, "\t")
}

func (l load) assertThresholds(t *testing.T, s summary) {
	t.Helper()
	assert.LessOrEqual(t, s.Bill.Median(), l.bill, "the bill of %s", l.name)
	assert.LessOrEqual(t, s.WaitMeanSeconds.Median(), l.waitSeconds, "the mean wait of %s", l.name)
	assert.LessOrEqual(t, s.Evictions.Median(), l.evictions, "the evictions of %s", l.name)
	assert.Zero(t, slices.Max(s.LostWorkShare), "the lost work of %s", l.name)
	assert.Zero(t, slices.Max(s.Outages), "the outages of %s", l.name)
}

func TestTraces(t *testing.T) {
	long(t)
	all, description := loads()
	stored := readBaselines(t)
	table := results.NewTable(t, "With "+description+":\nload\tpolicy\t"+summaryHeading+"\tCPU seconds\tdefault's bill over this")
	for _, l := range all {
		repeat(t, l.name, *repeats, func(t *testing.T) outcome { return run(t, l.request(t, replay.Default)) }, func(runs []outcome) {
			ours := summarize(runs)
			table.Add(l.name+"\tdefault", "%s\t%s\t", ours, figure(runs, func(o outcome) float64 { return o.CPUSeconds }).Format(0))
			for _, policy := range l.baselinePolicies() {
				baseline, isStored := stored.Loads[l.name][policy]
				require.True(t, isStored, "run `make bench-baselines` for %s", l.name)
				table.Add(l.name+"\t"+string(policy), "%s\t\t%.2f", baseline, ours.Bill.Median()/baseline.Bill.Median())
			}
			l.assertThresholds(t, ours)
		})
	}
}

// TestAShortLoadCostsNoMore is the benchmark that CI runs: the first three hours of the built-in batch.
func TestAShortLoadCostsNoMore(t *testing.T) {
	t.Parallel()
	const length = 3 * time.Hour
	short := load{name: "batch", bill: 0.8, waitSeconds: 25, evictions: 20}
	repeat(t, short.name, *repeats, func(t *testing.T) outcome {
		request := short.request(t, replay.Default)
		request.Trace = slices.DeleteFunc(request.Trace, func(row trace.Row) bool { return row.Start >= length })
		for i := range request.Trace {
			request.Trace[i].End = min(request.Trace[i].End, length)
		}
		return run(t, request)
	}, func(runs []outcome) {
		t.Logf("\n%s\n%s", summaryHeading, summarize(runs))
		short.assertThresholds(t, summarize(runs))
	})
}
