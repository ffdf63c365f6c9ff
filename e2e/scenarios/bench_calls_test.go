package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
)

// launchNodes makes a pod for each node, and returns how long the last node took to be Ready.
func (c *cluster) launchNodes(count int) time.Duration {
	c.applyClass("")
	c.applyPool(pool{requirements: plansIn("CLOUDNATIVE-2xCPU-4GB"), spec: allAtOnce})
	c.awaitPoolsReady()
	began := time.Now()
	c.create(sandbox.Deployment("web", int32(count), "cpu=1500m")) //nolint:gosec // The counts are small.
	c.awaitCount(count, "nodes", &corev1.Node{}, func(object runtime.Object) bool {
		node, ok := object.(*corev1.Node)
		return ok && kube.IsReady(node)
	})
	return time.Since(began)
}

// isAboutOneServer tells a launch's or a teardown's own calls from the shared listing and the catalogue's.
func isAboutOneServer(call upcloudtest.Call) bool {
	return slices.Contains([]string{"createServer", "getServer", "modifyServer", "stopServer", "deleteServer", "getStorage", "modifyStorage", "deleteStorage"}, call.Operation) ||
		strings.Contains(call.Query.Encode(), "nodeclaim-uid")
}

// callsDuring returns the calls about single servers, and all calls.
func (c *cluster) callsDuring(work func()) (own, all float64) {
	before := len(c.Cloud.Calls())
	work()
	for _, call := range c.Cloud.Calls()[before:] {
		if all++; isAboutOneServer(call) {
			own++
		}
	}
	return own, all
}

func TestBenchBurst(t *testing.T) {
	results := benchmark(t, "measure, with recorded timing\t1 node\t50 nodes\tratio")
	timing, _ := sandbox.ParseTiming("recorded")
	var mu sync.Mutex
	all := map[int]figures{1: {}, 50: {}}
	t.Cleanup(func() {
		for measure, alone := range all[1] {
			results.add(measure, "%s\t%s\t%.2f", alone, all[50][measure], all[50][measure].median()/alone.median())
		}
	})
	for repeat := range *repeats {
		for _, nodes := range []int{1, 50} {
			t.Run(fmt.Sprintf("%d/%d", nodes, repeat), func(t *testing.T) {
				c := start(t, setup{env: asDeployed, Options: sandbox.Options{Timing: timing}})
				// Most of a run is waiting. Apart, the repeats do not compete for the machine as their nodes join.
				time.Sleep(time.Duration(repeat) * 40 * time.Second)
				var took time.Duration
				launch, launchAll := c.callsDuring(func() {
					took = c.launchNodes(nodes)
					c.awaitRunning("web", nodes)
				})
				teardown, teardownAll := c.callsDuring(func() {
					c.scale("web", 0)
					c.awaitNothingLeft()
				})
				mu.Lock()
				defer mu.Unlock()
				each := float64(len(c.bought()))
				for measure, value := range map[string]float64{
					"seconds until the last is Ready": took.Seconds(), "servers": each,
					"calls a launch": launch / each, "calls a launch, with shared ones": launchAll / each,
					"calls a teardown": teardown / each, "calls a teardown, with shared ones": teardownAll / each,
				} {
					all[nodes][measure] = append(all[nodes][measure], value)
				}
			})
		}
	}
}

func TestBenchIdle(t *testing.T) {
	// One period of the slowest of the reads, which is that of plans and prices.
	const window = 15 * time.Minute
	results := benchmark(t, "nodes, beside 1,000 other servers\tcalls a minute\tby operation, in "+window.String())
	for _, nodes := range []int{3, 300} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			c := start(t, setup{env: asDeployed, Options: sandbox.Options{Timing: instant, BillingPeriod: time.Hour}, cloud: func(cloud *upcloudtest.Cloud) {
				cloud.SetLimit("cores", 10_000) // An account with limits has its use read too.
				for i := range 1000 {
					cloud.AddServer(fmt.Sprint("other-", i), nil)
				}
			}})
			c.launchNodes(nodes)
			before := len(c.Cloud.Calls())
			time.Sleep(window)
			calls, byOperation := c.Cloud.Calls()[before:], map[string]int{}
			for _, call := range calls {
				byOperation[call.Operation]++
			}
			results.add(fmt.Sprintf("%3d", len(c.bought())), "%.1f\t%v", float64(len(calls))/window.Minutes(), byOperation)
		})
	}
}
