package benchmarks

import (
	"flag"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// history is a way in which a fleet becomes expensive.
type history struct {
	// play returns when rebalancing may begin.
	play func(clustertest.Fleet, packingCase)
	// evictions is the most that the fleets may have together.
	evictions float64
}

var histories = map[string]history{"opted in": {optIn, 380}, "one at a time": {arriveOneByOne, 260}, "scaled back": {scaleBack, 400}}

// The most that the settled fleets of one history may cost over the best known packing.
const (
	settledMean  = 1.10
	settledWorst = 1.15
)

func optIn(f clustertest.Fleet, workload packingCase) {
	annotate := func(annotations map[string]string) {
		apiserver.Edit(f.API, cluster.Admin, apiserver.Get[*karpv1.NodePool](f.API, "", "default"), func(pool *karpv1.NodePool) {
			delete(pool.Annotations, v1alpha2.AnnotationPackForPrice)
			pool.Annotations = lo.Assign(pool.Annotations, annotations)
		})
	}
	annotate(stockPacking)
	workload.runAsOneBatch(f)
	annotate(map[string]string{v1alpha2.AnnotationRebalance: "true"})
}

// arriveOneByOne adds the pods in a seeded order, 30 s apart.
func arriveOneByOne(f clustertest.Fleet, workload packingCase) {
	var order []int
	for i, s := range workload.shapes {
		f.Create(workload.deployment(i, 0))
		order = append(order, slices.Repeat([]int{i}, int(s.count))...)
	}
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(order), reflect.Swapper(order))
	f.StartController()
	replicas := map[int]int{}
	for _, i := range order {
		time.Sleep(30 * time.Second)
		replicas[i]++
		f.Must(f.Scale(f.T.Context(), workload.deployment(i, 0).Name, replicas[i]))
	}
	f.AwaitNoPendingPod()
}

func scaleBack(f clustertest.Fleet, workload packingCase) {
	workload.runAsOneBatch(f)
	for _, factor := range []int{3, 1} {
		for i, s := range workload.shapes {
			f.Must(f.Scale(f.T.Context(), workload.deployment(i, 0).Name, factor*int(s.count)))
		}
		f.AwaitNoPendingPod()
	}
}

// rebalancingWorkloads are recorded ones if they are next to this checkout, and built-in ones otherwise.
func rebalancingWorkloads(cases map[string]packingCase) []string {
	if _, found := cases["services-1"]; found {
		return []string{"services-1", "services-2", "services-3", "services-4", "openb-a", "openb-b"}
	}
	return []string{"small", "medium", "large", "memory-heavy", "mixed", "mixed, memory"}
}

// stage is a fleet at the end of some hours, and what has happened in them.
type stage struct {
	OverBest             float64
	Purchases, Evictions int
}

// stages are the fleet at first, after three hours, after 36, and a day later.
type stages [4]stage

var stageLengths = [len(stages{})]time.Duration{0, 3 * time.Hour, 33 * time.Hour, 24 * time.Hour}

var fleetRepeats = flag.Int("fleet-repeats", 1, "how many runs of each fleet, which take three minutes each")

func TestRebalancing(t *testing.T) {
	long(t)
	table := results.NewTable(t, "history\tworkload\tcost over best known: at first\tafter 3 hours\tafter 36\t"+
		"purchases in the first 3\tevictions\tpurchases until 36\tevictions\tpurchases in the next day\tevictions")
	cases := packingCases(t, testenv.WholeCatalog())
	for historyName, h := range histories {
		var settled []float64
		var evictions float64
		t.Cleanup(func() {
			assert.LessOrEqual(t, lo.Mean(settled), settledMean, "the mean cost of %s", historyName)
			assert.LessOrEqual(t, lo.Max(settled), settledWorst, "the worst cost of %s", historyName)
			assert.LessOrEqual(t, evictions, h.evictions, "the evictions of %s", historyName)
		})
		for _, name := range rebalancingWorkloads(cases) {
			repeat(t, historyName+"/"+name, *fleetRepeats, func(t *testing.T) stages { return h.measure(t, cases[name]) }, func(runs []stages) {
				cost := func(i int) results.Runs { return figure(runs, func(s stages) float64 { return s[i].OverBest }) }
				churn := func(i int) string {
					return figure(runs, func(s stages) int { return s[i].Purchases }).Format(0) + "\t" + figure(runs, func(s stages) int { return s[i].Evictions }).Format(0)
				}
				table.Add(historyName+"\t"+name, "%s\t%s\t%s\t%s\t%s\t%s", cost(0).Format(3), cost(1).Format(3), cost(2).Format(3), churn(1), churn(2), churn(3))
				settled = append(settled, cost(2).Median())
				evictions += figure(runs, func(s stages) int { return s[1].Evictions + s[2].Evictions }).Median()
				for _, run := range runs {
					assert.Zero(t, run[3].Purchases+run[3].Evictions, "the changes of %s, %s in its last day", historyName, name)
				}
			})
		}
	}
}

func (h history) measure(t *testing.T, workload packingCase) (all stages) {
	t.Helper()
	f := workload.start(t, replay.PlainPool("default", "default"))
	h.play(f, workload)
	var evictions int
	f.API.Observe(func(change apiserver.Change) {
		before, _ := change.Before.(*corev1.Pod)
		after, _ := change.After.(*corev1.Pod)
		if change.Actor == cluster.Controller && before != nil && after != nil && cluster.WasEnded(before, after) {
			evictions++
		}
	})
	best := workload.bestCents(t)
	for i, hours := range stageLengths {
		bought := len(f.Cloud.Ledger(upcloudtest.ServerCreated))
		time.Sleep(hours)
		all[i] = stage{OverBest: f.Cloud.Bill().CentsPerHour / best, Purchases: len(f.Cloud.Ledger(upcloudtest.ServerCreated)) - bought}
		f.API.Locked(func() {
			all[i].Evictions = evictions
			evictions = 0
		})
	}
	f.AwaitNoPendingPod()
	return all
}
