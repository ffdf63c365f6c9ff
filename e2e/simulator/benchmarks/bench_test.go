package benchmarks

import (
	"flag"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

var (
	measure = flag.Bool("measure", false, "run the long benchmarks too")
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

// fleet is a cluster with methods that fail the test.
type fleet struct {
	*cluster.Cluster

	t *testing.T
}

// start returns a cluster with no controller and no NodePool.
func start(t *testing.T, options cluster.Options) fleet {
	t.Helper()
	c, err := cluster.Start(t.Context(), options)
	require.NoError(t, err)
	return fleet{c, t}
}

func (f fleet) must(err error) {
	f.t.Helper()
	require.NoError(f.t, err)
}

func (f fleet) create(object client.Object) {
	f.t.Helper()
	f.must(f.Client.Create(f.t.Context(), object))
}

// install creates the objects, and the simulator's own where they have none of a kind.
func (f fleet) install(manifests replay.Manifests) {
	f.t.Helper()
	f.must(replay.Request{Policy: replay.Default, Manifests: manifests}.Install(f.t.Context(), f.Testbed))
}

func (f fleet) awaitNoPendingPod() {
	f.t.Helper()
	began := time.Now()
	for {
		time.Sleep(time.Second)
		pending, isAny := lo.Find(apiserver.List[*corev1.Pod](f.API), func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
		if !isAny {
			return
		}
		require.Less(f.t, time.Since(began), time.Hour, "%s does not run", pending.Name)
	}
}
