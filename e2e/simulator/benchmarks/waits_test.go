package benchmarks

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// TestWaits measures how long pods wait for a node, with and without a buffer, and beside a NodePool whose launch has stalled.
func TestWaits(t *testing.T) {
	long(t)
	type wait struct{ Seconds, CentsBefore float64 }
	table := results.NewTable(t, "case\tseconds until the pods run\tEUR/hour before they arrive")
	ciJobs := testbed.InPool(testbed.Deployment("job", 4, "cpu=1500m", "memory=3Gi"), "ci")
	onePod := testbed.InPool(testbed.Deployment("healthy", 1, "cpu=500m"), "healthy")
	for name, each := range map[string]struct {
		prepare   func(clustertest.Fleet)
		arrives   *appsv1.Deployment
		threshold float64
	}{
		"four jobs, no buffer":             {func(clustertest.Fleet) {}, ciJobs, 150},
		"four jobs, buffer":                {fillBuffer, ciJobs, 2},
		"one pod, alone":                   {func(clustertest.Fleet) {}, onePod, 150},
		"one pod, beside a stalled launch": {stallALaunch, onePod, 150},
	} {
		repeat(t, name, *repeats, func(t *testing.T) wait {
			f := clustertest.Start(t, cluster.Options{Catalog: testenv.WholeCatalog(), Env: withBuffers})
			f.Must(f.ApplyExample(t.Context(), "working-hours.yaml"))
			f.Install(replay.Manifests{NodePools: []*karpv1.NodePool{replay.PlainPool("failing", "failing"), replay.PlainPool("healthy", "healthy")}})
			f.StartController()
			time.Sleep(time.Minute)
			each.prepare(f)
			before := f.Cloud.Bill().CentsPerHour
			return wait{timeToRun(f, each.arrives).Seconds(), before}
		}, func(runs []wait) {
			seconds := figure(runs, func(w wait) float64 { return w.Seconds })
			table.Add(name, "%s\t%s", seconds.Format(0), figure(runs, func(w wait) float64 { return w.CentsBefore / 100 }).Format(4))
			assert.LessOrEqual(t, seconds.Median(), each.threshold, name)
		})
	}
}

func timeToRun(f clustertest.Fleet, d *appsv1.Deployment) time.Duration {
	began := time.Now()
	f.Create(d)
	for ; time.Since(began) < time.Hour; time.Sleep(100 * time.Millisecond) {
		running, err := f.Pods(f.T.Context(), d.Name, testbed.Running)
		f.Must(err)
		if len(running) == int(*d.Spec.Replicas) {
			break
		}
	}
	return time.Since(began)
}

// fillBuffer does what the example's CronJob does in the morning.
func fillBuffer(f clustertest.Fleet) {
	f.Must(f.Apply(f.T.Context(),
		"{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: ci}, spec: {podTemplateRef: {name: ci-job}, replicas: 4}}"))
	time.Sleep(10 * time.Minute)
}

// stallALaunch gives the NodePool "failing" a NodeClaim whose create request has an unknown outcome.
func stallALaunch(f clustertest.Fleet) {
	f.Cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: http.StatusInternalServerError, Code: "GENERAL_FAILURE", Times: 1})
	f.Create(testbed.InPool(testbed.Deployment("failing", 1, "cpu=500m"), "failing"))
	for len(f.Cloud.Calls("createServer")) == 0 {
		time.Sleep(100 * time.Millisecond)
	}
}
