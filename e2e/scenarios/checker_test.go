package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
)

// checker verifies a chaos run against the simulator's ledger and the API server's
// record of pods and NodeClaims. It asks the controller nothing.
type checker struct {
	cloud   *upcloudtest.Cloud
	foreign []string
	// faultedNodes holds the names of the nodes that had a fault injected.
	// unevicted holds the pods with a PodDisruptionBudget that ended on other nodes without an eviction.
	faultedNodes, unevicted sync.Map
	// replacements maps the UID of a NodeClaim to the servers that it replaces.
	replacements sync.Map
	// stop ends the watches on pods and NodeClaims.
	stop context.CancelFunc
	// poolLimitLifted is zero while the NodePool "default" has its spend limit.
	poolLimitLifted time.Time
}

func newChecker(c *cluster) *checker {
	k := &checker{cloud: c.Cloud, foreign: []string{
		c.Cloud.AddServer("other-cluster", map[string]string{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.NetworkID}),
		c.Cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID}),
	}}
	api, err := kubernetes.NewForConfig(c.Admin)
	c.must(err)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(api.CoreV1().RESTClient(), "pods", corev1.NamespaceDefault, func(o *metav1.ListOptions) { o.LabelSelector = "app in (guarded, moved)" }),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{UpdateFunc: k.watchPod},
	})
	var watching context.Context
	watching, k.stop = context.WithCancel(c.t.Context())
	go informer.RunWithContext(watching)

	objects, err := metadata.NewForConfig(c.Admin)
	c.must(err)
	resource := schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	claims := metadatainformer.NewFilteredMetadataInformer(objects, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	_, err = claims.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: k.watchNodeClaim, UpdateFunc: func(_, current any) { k.watchNodeClaim(current) }})
	c.must(err)
	go claims.RunWithContext(watching)
	return k
}

// watchPod records a running pod that ends on a healthy node without an
// eviction. The API server grants an eviction only within the pod's budget.
func (k *checker) watchPod(old, current any) {
	before, _ := old.(*corev1.Pod)
	pod, _ := current.(*corev1.Pod)
	runs := func(p *corev1.Pod) bool { return sandbox.Running(*p) && p.DeletionTimestamp == nil }
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" })
	if runs(before) && !runs(pod) && !evicted && !k.hasNodeFault(pod.Spec.NodeName) {
		k.unevicted.Store(pod.Name+" on "+pod.Spec.NodeName, true)
	}
}

func (k *checker) hasNodeFault(nodeName string) bool {
	_, found := k.faultedNodes.Load(nodeName)
	return found
}

func (k *checker) violations() (found []string) {
	hasServer := map[string]bool{}
	for _, entry := range k.cloud.Ledger() {
		claim := entry.Server.Labels["karpenter.sh/nodeclaim-uid"]
		switch {
		case entry.Event == upcloudtest.VolumeDestroyed:
			found = append(found, "a data volume was destroyed: "+entry.Resource)
		case slices.Contains(k.foreign, entry.Resource):
			found = append(found, "a server of another owner was changed: "+entry.Server.Hostname)
		case entry.Event == upcloudtest.ServerCreated && hasServer[claim]:
			found = append(found, "two servers for one NodeClaim: "+entry.Server.Hostname)
		case entry.Event == upcloudtest.ServerCreated:
			hasServer[claim] = true
		}
	}
	for pod := range k.unevicted.Range {
		found = append(found, fmt.Sprint("a PodDisruptionBudget was bypassed: ", pod))
	}
	return append(found, k.spendingViolations()...)
}

// timeline merges the simulator's ledger with the history of the test's actions, in time order.
func (k *checker) timeline(history []string) string {
	lines := slices.Clone(history)
	for _, entry := range k.cloud.Ledger() {
		lines = append(lines, fmt.Sprintf("%s   %s %s %s %s", entry.At.Format(time.StampMilli), entry.Event, entry.Resource, entry.Server.Hostname, entry.Server.Plan.Name))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestChaosCatchesAFaultyBuild(t *testing.T) {
	long(t)
	t.Parallel()
	for name, m := range map[string]struct{ file, old, new, violation string }{
		"no lookup before a create request": {
			"app/launch/launch.go", "	switch {\n	case err != nil && last", "	servers, delayLeft = nil, 0\n	switch {\n	case err != nil && last", "two servers for one NodeClaim",
		},
		"no circuit breaker": {"domain/waste/breaker.go", "BatchesToPause = 3", "BatchesToPause = 3000", "a purchase loop was not paused"},
		"no spend limit":     {"domain/spend/levels.go", "level.Used += s.Rate", "level.Used += 0", "a spend limit of 15 cents was exceeded"},
		"deletes with storages=1": {
			"adapters/upcloud/servers.go", "c.api.DeleteServer",
			`func(ctx context.Context, id string, _ ...editor) (*http.Response, error) {
				return c.api.DeleteServer(ctx, id, func(_ context.Context, r *http.Request) error { r.URL.RawQuery = "storages=1"; return nil })
			}`,
			"a data volume was destroyed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newChaosRun(t, 1, setup{otherProgram: buildWith(t, m.file, m.old, m.new)})
			r.startWorkloads()
			if len(r.checker.violations()) == 0 {
				r.scale("mixed-large", 8)
			}

			r.await(m.violation, func() bool { return strings.Contains(strings.Join(r.checker.violations(), "\n"), m.violation) })
		})
	}
}

// buildWith builds the controller with one piece of its source replaced.
func buildWith(t *testing.T, file, old, replacement string) (program string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), old))
	dir := t.TempDir()
	changed := filepath.Join(dir, "changed.go")
	overlay := filepath.Join(dir, "overlay.json")
	program = filepath.Join(dir, "karpenter-upcloud")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	encoded, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, encoded, 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-C", "../..", "-overlay", overlay, "-o", program, "./cmd/karpenter-upcloud")
	build.Env = append(os.Environ(), "GOWORK=off")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}
