package scenarios

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var measure = flag.Bool("measure", false, "run the benchmarks, which print results and do not check them")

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

// offersOf returns the offers of an empty NodeClass for a NodePool with no requirements.
func offersOf(t *testing.T, catalog *upcloudtest.Catalog) (offers []offer.Offer) {
	t.Helper()
	_, client := testenv.Cloud(t, upcloudtest.Config{Catalog: catalog})
	market := testenv.Catalog(t, client).Snapshot().PriceList.Value
	for _, p := range market.Plans {
		if o := (offer.Inputs{Prices: market.Prices}).Offer(p); o.Excluded == "" {
			offers = append(offers, o)
		}
	}
	require.NotEmpty(t, offers)
	return offers
}

// runs is one figure from each repeat of a benchmark.
type runs []float64

func (r runs) median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2
}

// over divides each run by the other's run of the same repeat.
func (r runs) over(other runs) (ratios runs) {
	for i := range r {
		ratios = append(ratios, r[i]/other[i])
	}
	return ratios
}

func (r runs) String() string { return r.format(1) }

// format shows the median and the range.
func (r runs) format(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, r.median(), decimals, slices.Min(r), decimals, slices.Max(r))
}

// figures holds each measure's runs, by its name.
type figures map[string]runs

func (f figures) add(run map[string]float64) {
	for measure, value := range run {
		f[measure] = append(f[measure], value)
	}
}

// awaitCount returns when count objects of the resource have matched. It uses a watch,
// because polling thousands of objects would affect the measurement.
func (c *cluster) awaitCount(count int, resource string, kind runtime.Object, match func(runtime.Object) bool) {
	c.t.Helper()
	config := rest.CopyConfig(c.Admin)
	config.ContentType = runtime.ContentTypeProtobuf
	source := cache.NewListWatchFromClient(kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything())
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*waitTimeout) // 3,000 pods can take over six minutes.
	defer cancel()
	matched := map[string]bool{}
	_, err := watchtools.UntilWithSync(ctx, source, kind, nil, func(event watch.Event) (bool, error) {
		key, err := cache.MetaNamespaceKeyFunc(event.Object)
		if match(event.Object) {
			matched[key] = true
		}
		return len(matched) >= count, err
	})
	require.NoError(c.t, err, "only %d of %d %s", len(matched), count, resource)
}

func (c *cluster) awaitPods(count int, match func(corev1.Pod) bool) {
	c.t.Helper()
	c.awaitCount(count, "pods", &corev1.Pod{}, func(object runtime.Object) bool {
		pod, ok := object.(*corev1.Pod)
		return ok && pod.Namespace == corev1.NamespaceDefault && match(*pod)
	})
}

func (c *cluster) awaitPoolsReady() {
	c.t.Helper()
	c.kubectl("wait", "--for=condition=Ready", "nodepools", "--all", "--timeout="+waitTimeout.String())
}

// pauseOnceReady stops the controller when its NodePools are Ready, so that it later sees all new pods as one batch.
func (c *cluster) pauseOnceReady() {
	c.awaitPoolsReady()
	c.controller.Kill()
}

// asDeployed turns off the debug log and the traces that tests otherwise turn on.
var asDeployed = []string{"LOG_LEVEL=info", "OTEL_EXPORTER_OTLP_ENDPOINT="}
