package scenarios

import (
	"context"
	"flag"
	"testing"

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

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
)

var measure = flag.Bool("measure", false, "run the benchmarks, which print results and do not check them")

func benchmark(t *testing.T, heading string) *results.Table {
	t.Helper()
	if !*measure {
		t.Skip("a benchmark; run `make bench`")
	}
	t.Parallel()
	return results.NewTable(t, heading)
}

// figures holds each measure's runs, by its name.
type figures map[string]results.Runs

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
