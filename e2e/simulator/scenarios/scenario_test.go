package scenarios

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

var logPath = flag.String("log", "", "write the controller's log to this file; for a single scenario")

// boot is more than a pod waits for a new node.
const boot = 160 * time.Second

const (
	urgent = "urgent"
	// patient is as high as urgent, and preempts nothing.
	patient = "patient"
	filler  = "filler"
)

const priorityClasses = `
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: patient}, value: 1000, preemptionPolicy: Never}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: filler}, value: -5}`

// scene is a cluster whose controller runs.
type scene struct{ clustertest.Fleet }

// setup says what a scene starts with. With no NodePool, it has a plain one.
type setup struct {
	replay.Manifests
	env map[string]string
}

func withPool(edit func(*karpv1.NodePool)) setup {
	pool := replay.PlainPool("default", "default")
	edit(pool)
	return setup{Manifests: replay.Manifests{NodePools: []*karpv1.NodePool{pool}}}
}

func withLimits(limits ...string) setup {
	return withPool(func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits(testbed.Resources(limits...)) })
}

// play runs the scenario in a bubble, beside other tests.
func play(t *testing.T, with setup, scenario func(scene)) {
	t.Helper()
	t.Parallel()
	bubbletest.Measure(t, func(t *testing.T) bool {
		s := scene{clustertest.Start(t, cluster.Options{Env: with.env, LogPath: *logPath})}
		s.Install(with.Manifests)
		s.Must(s.Apply(t.Context(), priorityClasses))
		s.StartController()
		scenario(s)
		return true
	})
}

func withPriority(class string, d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Template.Spec.PriorityClassName = class
	return d
}

func (s scene) awaitServing(name string, pods int, within time.Duration) {
	s.T.Helper()
	s.Await(within, fmt.Sprintf("%d pods of %s are Ready", pods, name), func() bool { return len(s.Serving(name)) == pods })
}

func (s scene) pool(name string) *karpv1.NodePool {
	return apiserver.Get[*karpv1.NodePool](s.API, "", name)
}

func (s scene) annotatePool(name, key, value string) {
	apiserver.Edit(s.API, cluster.Admin, s.pool(name), func(pool *karpv1.NodePool) { metav1.SetMetaDataAnnotation(&pool.ObjectMeta, key, value) })
}

// limitSpendToPresentBill leaves no room for any further server. It returns the limit, in cents per hour.
func (s scene) limitSpendToPresentBill() float64 {
	cents := s.Cloud.Bill().CentsPerHour + 0.01
	s.annotatePool("default", v1alpha2.AnnotationSpendLimit, fmt.Sprintf("%.4f", cents/100))
	return cents
}

func (s scene) driftAllNodes() {
	apiserver.Edit(s.API, cluster.Admin, s.pool("default"), func(pool *karpv1.NodePool) {
		pool.Spec.Template.Labels = map[string]string{"revision": fmt.Sprint(pool.Generation)}
	})
}

func (s scene) stopServer(node string) {
	s.T.Helper()
	s.Must(faults.Apply(s.T.Context(), s.Testbed, faults.Request{Name: "stop", Target: node}))
}

func (s scene) node(name string) *corev1.Node { return apiserver.Get[*corev1.Node](s.API, "", name) }

// events returns the messages of the events with this reason.
func (s scene) events(reason string) []string {
	return lo.FilterMap(apiserver.List[*corev1.Event](s.API), func(e *corev1.Event, _ int) (string, bool) { return e.Message, e.Reason == reason })
}

// onEachNode acts once on each node, this long after it has appeared.
func (s scene) onEachNode(after time.Duration, act func(*corev1.Node)) {
	s.API.Observe(func(change apiserver.Change) {
		if node, isNode := change.After.(*corev1.Node); isNode && change.Before == nil {
			time.AfterFunc(after, func() { act(node) })
		}
	})
}
