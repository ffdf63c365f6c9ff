// Package clustertest gives a simulated cluster methods that fail a test.
package clustertest

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

// Fleet is a cluster in a bubble.
type Fleet struct {
	*cluster.Cluster

	T *testing.T
}

// Start returns a cluster with no controller and no NodePool.
func Start(t *testing.T, options cluster.Options) Fleet {
	t.Helper()
	c, err := cluster.Start(t.Context(), options)
	require.NoError(t, err)
	return Fleet{c, t}
}

// Must fails the test on an error.
func (f Fleet) Must(err error) {
	f.T.Helper()
	require.NoError(f.T, err)
}

// Create stores the objects in their order.
func (f Fleet) Create(objects ...client.Object) {
	f.T.Helper()
	for _, object := range objects {
		f.Must(f.Client.Create(f.T.Context(), object))
	}
}

// Install creates the objects, and the simulator's own where they have none of a kind.
func (f Fleet) Install(manifests replay.Manifests) {
	f.T.Helper()
	f.Must(replay.Request{Policy: replay.Default, Manifests: manifests}.Install(f.T.Context(), f.Testbed))
}

// Await checks the condition every second.
func (f Fleet) Await(within time.Duration, what string, isTrue func() bool) {
	f.T.Helper()
	for began := time.Now(); !isTrue(); time.Sleep(time.Second) {
		require.Less(f.T, time.Since(began), within, "waiting until %s", what)
	}
}

// AwaitNoPendingPod first gives the workloads a second to create their pods.
func (f Fleet) AwaitNoPendingPod() {
	f.T.Helper()
	time.Sleep(time.Second)
	f.Await(time.Hour, "no pod is pending", func() bool {
		return !lo.SomeBy(apiserver.List[*corev1.Pod](f.API), func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	})
}

// Serving returns the Ready pods that have the label app=name.
func (f Fleet) Serving(name string) []*corev1.Pod {
	return lo.Filter(apiserver.List[*corev1.Pod](f.API), func(pod *corev1.Pod, _ int) bool { return pod.Labels["app"] == name && cluster.Serves(pod) })
}

// NodesOf names the nodes of those pods.
func (f Fleet) NodesOf(name string) []string {
	return lo.UniqMap(f.Serving(name), func(pod *corev1.Pod, _ int) string { return pod.Spec.NodeName })
}

// Purchases counts the servers that were ever created.
func (f Fleet) Purchases() int { return len(f.Cloud.Ledger(upcloudtest.ServerCreated)) }
