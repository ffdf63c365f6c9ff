package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

var (
	firstCase = flag.Uint64("differential.first", 1, "the seed of the first case")
	cases     = flag.Uint64("differential.cases", 6, "how many cases to run")
)

// settlingTime is enough for several boots, and for stock Karpenter's consolidation.
const settlingTime = 20 * time.Minute

// priorities has the highest first.
var priorities = []string{urgent, "", filler}

// randomCase is some workloads that arrive together in a NodePool.
type randomCase struct {
	limits       []string
	volumeClaims []string
	workloads    []workload
}

type workload struct {
	*appsv1.Deployment

	// kind is for people.
	kind         string
	prefersApart bool
}

func newCase(seed uint64) (c randomCase) {
	random := rand.New(rand.NewPCG(seed, 0))
	newDeployment := func(priority string, replicas int) *appsv1.Deployment {
		cpu := faults.Pick(random, "200m", "500m", "900m", "1500m", "1800m", "3", "6")
		memory := faults.Pick(random, "256Mi", "512Mi", "1Gi", "2Gi", "5Gi", "12Gi")
		name := fmt.Sprint("app", len(c.workloads))
		return withPriority(priority, testbed.Deployment(name, int32(replicas), "cpu="+cpu, "memory="+memory)) //nolint:gosec // The counts are small.
	}
	add := func(kind string, d *appsv1.Deployment) {
		c.workloads = append(c.workloads, workload{Deployment: d, kind: kind, prefersApart: kind == "prefers apart" || kind == "prefers spread"})
	}
	for range 2 + random.IntN(3) {
		priority := faults.Pick(random, priorities...)
		few := 2 + random.IntN(2)
		switch kind := faults.Pick(random, "plain", "plain", "plain", "apart", "prefers apart", "prefers spread", "beside", "shares a volume"); kind {
		case "apart":
			add(kind, testbed.Apart(newDeployment(priority, few)))
		case "prefers apart":
			add(kind, preferApart(newDeployment(priority, few)))
		case "prefers spread":
			add(kind, preferSpread(newDeployment(priority, few)))
		case "beside":
			first := newDeployment(priority, 1)
			add("plain", first)
			add(kind, beside(first, newDeployment(priority, few-1)))
		case "shares a volume":
			name := fmt.Sprint("data", len(c.volumeClaims))
			c.volumeClaims = append(c.volumeClaims, name)
			add(kind, mounting(name, newDeployment(priority, 1)))
			add(kind, mounting(name, newDeployment(priority, few-1)))
		default:
			add(kind, newDeployment(priority, 1+random.IntN(8)))
		}
	}
	c.limits = faults.Pick(random, nil, []string{"cpu=8"}, []string{"cpu=16"}, []string{"cpu=32"}, []string{"cpu=64", "memory=256Gi"}, []string{"memory=32Gi"})
	return c
}

func (c randomCase) String() string {
	return fmt.Sprint("limits ", c.limits, lo.Map(c.workloads, func(w workload, _ int) string {
		spec := w.Spec.Template.Spec
		size := spec.Containers[0].Resources.Limits
		return fmt.Sprintf("\n%s: %d × %s, %s; priority %q; %s", w.Name, *w.Spec.Replicas, size.Cpu(), size.Memory(), spec.PriorityClassName, w.kind)
	}))
}

// ending is a case once it has settled. The maps are keyed by the workload's name.
type ending struct {
	Running, Nodes map[string]int
	CentsPerHour   float64
	Plans          []string
}

func (c randomCase) run(t *testing.T, policy replay.Policy) ending {
	t.Helper()
	f := clustertest.Start(t, cluster.Options{LogPath: *logPath})
	pool := replay.PlainPool("default", "default")
	pool.Spec.Limits = karpv1.Limits(testbed.Resources(c.limits...))
	f.Must(replay.Request{Policy: policy, Manifests: replay.Manifests{NodePools: []*karpv1.NodePool{pool}}}.Install(t.Context(), f.Testbed))
	f.Must(f.Apply(t.Context(), priorityClasses))
	for _, name := range c.volumeClaims {
		f.Create(volumeClaim(name))
	}
	for _, w := range c.workloads {
		f.Create(w.DeepCopy())
	}
	time.Sleep(5 * time.Second)
	f.StartController()
	time.Sleep(settlingTime)

	end := ending{Running: map[string]int{}, Nodes: map[string]int{}, CentsPerHour: f.Cloud.Bill().CentsPerHour}
	for _, w := range c.workloads {
		end.Running[w.Name] = len(f.Serving(w.Name))
		end.Nodes[w.Name] = len(f.NodesOf(w.Name))
	}
	for _, server := range f.Cloud.Servers() {
		end.Plans = append(end.Plans, server.Plan.Name)
	}
	return end
}

func (c randomCase) workloadsAt(priority string) []workload {
	return lo.Filter(c.workloads, func(w workload, _ int) bool { return w.Spec.Template.Spec.PriorityClassName == priority })
}

// pendingAt counts the pods of one priority that do not run.
func (c randomCase) pendingAt(priority string, end ending) int {
	return lo.SumBy(c.workloadsAt(priority), func(w workload) int { return int(*w.Spec.Replicas) - end.Running[w.Name] })
}

func (w workload) endsAlike(a, b ending) bool {
	return a.Running[w.Name] == b.Running[w.Name] && (!w.prefersApart || a.Nodes[w.Name] == b.Nodes[w.Name])
}

func (w workload) isApart(end ending) bool { return end.Nodes[w.Name] == int(*w.Spec.Replicas) }

// compare returns what we do worse than stock. It reports whether both ran the same pods as far apart, so that their bills can be compared.
func (c randomCase) compare(ours, stock ending) (worse []string, isSame bool) {
	isSame = true
	for _, priority := range priorities {
		ourPending := c.pendingAt(priority, ours)
		stockPending := c.pendingAt(priority, stock)
		if stockPending == 0 && ourPending > 0 {
			worse = append(worse, fmt.Sprintf("%d pods of the priority %q do not run", ourPending, priority))
		}
		for _, w := range c.workloadsAt(priority) {
			if w.prefersApart && w.isApart(stock) && !w.isApart(ours) {
				worse = append(worse, w.Name+" is not spread")
			}
			isSame = isSame && w.endsAlike(ours, stock)
		}
		// What stock gives to lower priorities from here on, it has taken from this one.
		if stockPending > 0 && ourPending <= stockPending {
			return worse, false
		}
	}
	if isSame && ours.CentsPerHour > stock.CentsPerHour+1e-6 {
		worse = append(worse, "the bill is higher")
	}
	return worse, isSame
}

func TestWeDoNoWorseThanStockKarpenter(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var ratios results.Runs
	t.Cleanup(func() {
		if len(ratios) > 0 {
			t.Logf("%d cases; in %d both ran the same pods, and our bill over stock's was %s", *cases, len(ratios), ratios.Format(2))
		}
	})
	for seed := *firstCase; seed < *firstCase+*cases; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			c := newCase(seed)
			endings := map[replay.Policy]ending{}
			for _, policy := range []replay.Policy{replay.Default, replay.Stock} {
				t.Run(string(policy), func(t *testing.T) {
					endings[policy] = bubbletest.Measure(t, func(t *testing.T) ending { return c.run(t, policy) })
				})
			}
			if len(endings) < 2 {
				return
			}
			ours := endings[replay.Default]
			stock := endings[replay.Stock]
			worse, isSame := c.compare(ours, stock)
			assert.Empty(t, worse, "%s\nours:  %+v\nstock: %+v", c, ours, stock)
			if isSame && stock.CentsPerHour > 0 {
				mu.Lock()
				defer mu.Unlock()
				ratios = append(ratios, ours.CentsPerHour/stock.CentsPerHour)
			}
		})
	}
}
