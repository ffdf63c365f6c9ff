package benchmarks

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/controlplane"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

// shortPeriod takes the place of the billed hour, because the sandbox runs in real time. All other durations are real.
const shortPeriod = 10 * time.Minute

func rows(count int, kind trace.Kind, name string, fromMinute, toMinute int, milliCPU, mib int64) trace.Trace {
	return slices.Repeat(trace.Trace{{Kind: kind, Name: name, Start: time.Duration(fromMinute) * time.Minute, End: time.Duration(toMinute) * time.Minute, MilliCPU: milliCPU, MemoryMiB: mib}}, count)
}

var shortScenarios = map[string]replay.Request{
	"a mixed batch": {Policy: replay.Default, Trace: slices.Concat(
		rows(12, trace.Replica, "small", 0, 13, 250, 512), rows(3, trace.Replica, "large", 0, 13, 3500, 4096))},
	"jobs that reuse paid nodes": {Policy: replay.Default, Trace: slices.Concat(
		rows(2, trace.Job, "", 0, 2, 3000, 2048), rows(3, trace.Job, "", 6, 12, 3000, 2048))},
	"stock consolidation": {Policy: replay.Stock, Trace: slices.Concat(
		rows(2, trace.Replica, "web", 0, 13, 700, 1024), rows(8, trace.Replica, "web", 0, 4, 700, 1024))},
}

// purchases is what a scenario has bought.
type purchases struct {
	Plans []string
	Cents float64
}

// TestAgainstTheSandbox runs each scenario in the simulator, and on a real control plane in real time.
func TestAgainstTheSandbox(t *testing.T) {
	long(t)
	table := results.NewTable(t, "scenario\tbill in EUR: simulator\tsandbox\tservers")
	for name, request := range shortScenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulated := bubbletest.Measure(t, func(t *testing.T) purchases {
				f := clustertest.Start(t, cluster.Options{BillingPeriod: shortPeriod})
				f.StartController()
				return play(t, f.Testbed, request)
			})
			inSandbox := play(t, startSandbox(t), request)

			table.Add(name, "%.4f\t%.4f\t%v", simulated.Cents/100, inSandbox.Cents/100, inSandbox.Plans)
			assert.Equal(t, inSandbox.Plans, simulated.Plans)
			assert.InEpsilon(t, inSandbox.Cents, simulated.Cents, 0.05)
		})
	}
}

func startSandbox(t *testing.T) *testbed.Testbed {
	t.Helper()
	binaries, err := controlplane.Binaries(t.Context(), os.Stderr)
	require.NoError(t, err)
	box, err := sandbox.Start(t.Context(), sandbox.Options{Dir: t.TempDir(), BinDir: binaries, Timing: testbed.Recorded(), BillingPeriod: shortPeriod})
	require.NoError(t, err)
	t.Cleanup(box.Close)
	program, err := filepath.Abs("../../../bin/karpenter-upcloud")
	require.NoError(t, err)
	_, err = box.StartController(t.Context(), program)
	require.NoError(t, err)
	return box.Testbed
}

func play(t *testing.T, bed *testbed.Testbed, request replay.Request) (bought purchases) {
	t.Helper()
	require.NoError(t, request.Install(t.Context(), bed))
	time.Sleep(30 * time.Second)
	require.NoError(t, request.Play(t.Context(), bed))
	replay.AwaitNoServers(bed.Cloud, replay.Timeout)
	for _, entry := range bed.Cloud.Ledger(upcloudtest.ServerCreated) {
		bought.Plans = append(bought.Plans, entry.Server.Plan.Name)
	}
	slices.Sort(bought.Plans)
	bought.Cents = bed.Cloud.Bill().Cents
	return bought
}
