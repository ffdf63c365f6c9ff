package benchmarks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// jobs arrive at random over three hours. Each fills a node, and runs for between shortest and longest minutes.
func jobs(seed uint64, perHour, shortest, longest float64) (all trace.Trace) {
	random := rand.New(rand.NewPCG(seed, 0))
	at := func(minutes float64) time.Duration { return time.Duration(minutes * float64(time.Minute)) }
	for minute := 0.0; minute < 180; minute += random.ExpFloat64() * 60 / perHour {
		all = append(all, trace.Row{Kind: trace.Job, Start: at(minute), End: at(minute + shortest + random.Float64()*(longest-shortest)), MilliCPU: 3000})
	}
	return all
}

// removal is a way to give empty nodes back.
type removal struct {
	env              map[string]string
	consolidateAfter string
}

const paidHour = "paid hour"

var (
	notHeld  = map[string]string{"UPCLOUD_BILLING_PERIOD": "0"}
	removals = map[string]removal{
		paidHour:          {nil, "0s"},
		"0s":              {notHeld, "0s"},
		"empty for 50m":   {notHeld, "50m"},
		"lifetime of 50m": {map[string]string{"UPCLOUD_NODECLAIM_TTL": "50m"}, "Never"},
	}
)

func (r removal) request(load trace.Trace) replay.Request {
	pool := replay.PlainPool("default", "default")
	pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration(r.consolidateAfter)
	pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
		{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{groupPlan}},
	}
	return replay.Request{
		Options: cluster.Options{Env: r.env}, Trace: load, Policy: replay.Default, Manifests: replay.Manifests{NodePools: []*karpv1.NodePool{pool}},
	}
}

func TestPaidHour(t *testing.T) {
	long(t)
	table := results.NewTable(t, "workload\tpolicy\tjobs\tbill in EUR\tservers\tmean wait in seconds")
	for name, workload := range map[string]struct {
		jobs trace.Trace
		// threshold is that of the paid hour's bill.
		threshold float64
	}{"CI": {jobs(1, 12, 3, 15), 0.36}, "sparse": {jobs(2, 2, 5, 20), 0.21}, "batch": {jobs(3, 2, 60, 120), 0.24}} {
		for policy, r := range removals {
			repeat(t, name+"/"+policy, *repeats, func(t *testing.T) outcome { return run(t, r.request(workload.jobs)) }, func(runs []outcome) {
				s := summarize(runs)
				table.Add(name+"\t"+policy, "%d\t%s\t%s\t%s", len(workload.jobs), s.Bill.Format(4), s.Servers.Format(0), s.WaitMeanSeconds.Format(0))
				if policy == paidHour {
					assert.LessOrEqual(t, s.Bill.Median(), workload.threshold, "the bill of %s", name)
				}
			})
		}
	}
}

// TestExodus empties many nodes at once, which were launched together.
func TestExodus(t *testing.T) {
	long(t)
	table := results.NewTable(t, "nodes\tbudget\tgone within their first hour\tage in minutes: lowest\thighest")
	for budget, nodes := range map[string]int32{"10%": 20, "100%": 200} {
		repeat(t, budget, *repeats, func(t *testing.T) []float64 { return agesAtDeletion(t, budget, nodes) }, func(runs [][]float64) {
			inTime := figure(runs, func(ages []float64) int { return lo.CountBy(ages, func(age float64) bool { return age < 60 }) })
			table.Add(fmt.Sprintf("%3d\t%s", nodes, budget), "%s\t%s\t%s", inTime.Format(0), figure(runs, slices.Min[[]float64]), figure(runs, slices.Max[[]float64]))
			assert.GreaterOrEqual(t, slices.Min(inTime), 0.99*float64(nodes), "gone before their second hour")
		})
	}
}

func agesAtDeletion(t *testing.T, budget string, nodes int32) (minutes []float64) {
	t.Helper()
	f := startOnePodPerNode(t, budget, nodes)
	f.Must(f.Scale(t.Context(), "web", 0))
	replay.AwaitNoServers(f.Cloud, replay.Timeout)
	for _, entry := range f.Cloud.Ledger(upcloudtest.ServerDeleted) {
		minutes = append(minutes, entry.At.Sub(entry.Server.Created).Minutes())
	}
	return minutes
}

func startOnePodPerNode(t *testing.T, budget string, nodes int32) clustertest.Fleet {
	t.Helper()
	f := clustertest.Start(t, cluster.Options{Catalog: testenv.WholeCatalog()})
	f.Cloud.SetNodeLimit("prod-md", 2*int(nodes))
	pool := replay.PlainPool("default", "default")
	pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: budget}}
	f.Install(replay.Manifests{NodePools: []*karpv1.NodePool{pool}})
	f.StartController()
	f.Create(testbed.Apart(testbed.Deployment("web", nodes, "cpu=500m")))
	f.AwaitNoPendingPod()
	return f
}

// TestAnIdleDay measures the speed of the simulator. It fails if the fleet changes.
func TestAnIdleDay(t *testing.T) {
	long(t)
	const nodes = 10
	table := results.NewTable(t, "a day with\tCPU seconds")
	repeat(t, "idle", *repeats, func(t *testing.T) float64 {
		f := startOnePodPerNode(t, "10%", nodes)
		time.Sleep(24 * time.Hour)
		assert.Len(t, f.Cloud.Ledger(upcloudtest.ServerCreated, upcloudtest.ServerDeleted), nodes)
		return bubble.CPUTime().Seconds()
	}, func(seconds []float64) { table.Add(fmt.Sprint(nodes, " idle nodes"), "%s", results.Runs(seconds)) })
}
