package replay_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

// bootSeconds is a batch of a second, and then the recorded times until a node is usable.
const bootSeconds = 1 + 90 + 18 + 35

// smallPlan is the hourly price of STARTER-1xCPU-2GB.
const smallPlan = 0.008928

func row(kind trace.Kind, name string, fromMinute, toMinute int, milliCPU int64) trace.Row {
	return trace.Row{Kind: kind, Name: name, Start: time.Duration(fromMinute) * time.Minute, End: time.Duration(toMinute) * time.Minute, MilliCPU: milliCPU, MemoryMiB: 256}
}

// run calls meanwhile, if it is set, after 20 minutes.
func run(t *testing.T, policy replay.Policy, meanwhile func(*cluster.Cluster), rows ...trace.Row) replay.Result {
	t.Helper()
	t.Parallel()
	return bubbletest.Measure(t, func(t *testing.T) replay.Result {
		c, err := cluster.Start(t.Context(), cluster.Options{})
		require.NoError(t, err)
		if meanwhile != nil {
			time.AfterFunc(20*time.Minute, func() { meanwhile(c) })
		}
		result, err := replay.RunOn(t.Context(), c, replay.Request{Trace: rows, Policy: policy}, func(float64) {})
		require.NoError(t, err)
		assert.Empty(t, openSockets())
		return result
	})
}

// openSockets is empty where there is no /proc.
func openSockets() []string {
	files, _ := filepath.Glob("/proc/self/fd/*")
	return slices.DeleteFunc(files, func(file string) bool {
		target, _ := os.Readlink(file)
		return !strings.HasPrefix(target, "socket:")
	})
}

var twoJobs = []trace.Row{row(trace.Job, "", 0, 10, 400), row(trace.Job, "", 30, 40, 400)}

func TestASecondJobReusesThePaidHour(t *testing.T) {
	result := run(t, replay.Default, nil, twoJobs...)

	assert.InDelta(t, smallPlan, result.Bill, 1e-9)
	assert.Equal(t, 1, result.Servers)
	assert.InDelta(t, bootSeconds/2, result.WaitMeanSeconds, 2)
	assert.InDelta(t, bootSeconds, result.WaitP95Seconds, 4)
	assert.Zero(t, result.Evictions+result.NeverRan+result.ServersLeft)
}

func TestStockKarpenterBuysAServerForEachJob(t *testing.T) {
	result := run(t, replay.Stock, nil, twoJobs...)

	assert.InDelta(t, 2*smallPlan, result.Bill, 1e-9)
	assert.Equal(t, 1, result.PeakServers)
	assert.InDelta(t, bootSeconds, result.WaitMeanSeconds, 4)
}

// shrinks leaves a Deployment's only pod on a node that was bought for more.
var shrinks = []trace.Row{row(trace.Replica, "Front end!", 0, 90, 200), row(trace.Replica, "large", 0, 10, 3000)}

func TestAnEvictionOfTheOnlyPodIsAnOutage(t *testing.T) {
	result := run(t, replay.Stock, nil, shrinks...)

	assert.Equal(t, []int{1, 1, 1}, []int{result.Evictions, result.Outages, result.Replacements})
}

func TestAMoveWithASuccessorIsAnEvictionButNoOutage(t *testing.T) {
	result := run(t, replay.Default, nil, shrinks...)

	assert.Equal(t, []int{1, 0, 1}, []int{result.Evictions, result.Outages, result.Replacements})
	assert.InDelta(t, bootSeconds, result.WaitP95Seconds, 4, "the successor's start is no wait")
}

func TestAnEvictedJobStartsAgainAndHasLostItsWork(t *testing.T) {
	evict := func(c *cluster.Cluster) {
		for _, pod := range apiserver.List[*corev1.Pod](c.API) {
			if pod.Labels["app"] == "job-0" {
				assert.NoError(t, c.Client.SubResource("eviction").Create(t.Context(), pod.DeepCopy(), &policyv1.Eviction{}))
			}
		}
	}

	result := run(t, replay.Default, evict, row(trace.Job, "", 0, 50, 400))

	// The trace begins after a minute.
	assert.InDelta(t, (19*60-bootSeconds)/(50*60.0), result.LostWorkShare, 0.005)
	assert.InDelta(t, 2*smallPlan, result.Bill, 1e-9)
	assert.Equal(t, 1, result.Evictions)
}

func TestPodsThatNeverRunHaveWaitedAndAreExplained(t *testing.T) {
	result := run(t, replay.Default, nil, row(trace.Replica, "huge", 0, 10, 900_000), row(trace.Job, "", 0, 1, 900_000))

	assert.Equal(t, 2, result.NeverRan)
	assert.Equal(t, 1, result.UnfinishedJobs)
	assert.InDelta(t, 600, result.WaitMeanSeconds, 1, "until the trace ends")
	assert.Contains(t, result.Obstacle, "a row with cpu 900000 and memory 256; correct the row")
	assert.Zero(t, result.Bill)
}

func runOnPool(t *testing.T, edit func(*karpv1.NodePool), rows ...trace.Row) replay.Result {
	t.Helper()
	t.Parallel()
	pool := replay.PlainPool("default", "default")
	edit(pool)
	return bubbletest.Measure(t, func(t *testing.T) replay.Result {
		request := replay.Request{Trace: rows, Policy: replay.Default, Manifests: replay.Manifests{NodePools: []*karpv1.NodePool{pool}}}
		result, err := replay.Run(t.Context(), request, func(float64) {})
		require.NoError(t, err)
		return result
	})
}

func TestATraceRunsOnANodePoolThatHasATaint(t *testing.T) {
	result := runOnPool(t, func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}}
	}, row(trace.Replica, "web", 0, 10, 100), row(trace.Job, "", 0, 10, 100))

	assert.Zero(t, result.NeverRan)
	assert.InDelta(t, smallPlan, result.Bill, 1e-9)
}

func consolidateAfter(value string) func(*karpv1.NodePool) {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration(value)
	}
}

func TestAServerThatGoesLateIsBilledUntilItGoes(t *testing.T) {
	result := runOnPool(t, consolidateAfter("3h"), row(trace.Replica, "web", 0, 20, 400))

	assert.InDelta(t, 4*smallPlan, result.Bill, 1e-9)
	assert.Zero(t, result.ServersLeft)
}

func TestAServerThatNeverGoesIsBilledUntilTheLoadEnds(t *testing.T) {
	result := runOnPool(t, consolidateAfter("Never"), row(trace.Replica, "web", 100, 170, 400))

	assert.InDelta(t, 2*smallPlan, result.Bill, 1e-9)
	assert.Equal(t, 1, result.ServersLeft)
	assert.InDelta(t, result.Bill, result.Timeline[len(result.Timeline)-1].Bill, 1e-9)
}

func TestAJobThatIsEvictedAgainAndAgainIsGivenUp(t *testing.T) {
	result := runOnPool(t, func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.ExpireAfter = karpv1.MustParseNillableDuration("30m")
		pool.Spec.Template.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Minute}
	}, row(trace.Job, "", 0, 45, 400))

	assert.Equal(t, 1, result.UnfinishedJobs)
	assert.Zero(t, result.NeverRan)
	assert.Greater(t, result.LostWorkShare, 1.0)
}

func TestANodeGroupsPlanHoldsEveryPodThatAnyPlanHolds(t *testing.T) {
	for expected, milliCPU := range map[string][]int64{"STARTER-4xCPU-8GB": {100, 3000, 900_000}, "CLOUDNATIVE-8xCPU-16GB": {100, 3900}} {
		var load trace.Trace
		for _, each := range milliCPU {
			load = append(load, row(trace.Job, "", 0, 1, each))
		}

		assert.Equal(t, expected, replay.PlanForNodeGroup(upcloudtest.SampleCatalog(), load))
	}
}
