package scenarios

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// shape is some pods of one size.
type shape struct{ milliCPU, mib, count int64 }

var packingWorkloads = map[string][]shape{
	"small":         {{250, 512, 120}},
	"medium":        {{1000, 2048, 50}},
	"3.5 cores":     {{3500, 4096, 10}},
	"large":         {{7000, 12288, 12}},
	"memory-heavy":  {{500, 6144, 30}},
	"large memory":  {{2000, 24576, 8}},
	"mixed":         {{250, 512, 40}, {1000, 2048, 20}, {5000, 8192, 4}},
	"mixed, memory": {{250, 512, 40}, {500, 6144, 12}, {2000, 24576, 3}},
}

// With the two that UKS comes with, these take 360m and 524 MiB of each node.
const daemonSets = `
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: network}, spec: {selector: {matchLabels: {app: network}}, template: {metadata: {labels: {app: network}},
 spec: {tolerations: [{operator: Exists}], containers: [{name: c, image: simulated, resources: {requests: {cpu: 150m, memory: 256Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs}, spec: {selector: {matchLabels: {app: logs}}, template: {metadata: {labels: {app: logs}},
 spec: {tolerations: [{operator: Exists}], containers: [{name: c, image: simulated, resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}}`

// applyReleasedPools applies the two NodePools that the chart creates, with no limits and no consolidation.
func (c *cluster) applyReleasedPools() {
	const packed = v1alpha2.AnnotationPackForPrice + ": 'true'"
	c.applyPool(pool{name: "any-size", annotations: packed, spec: "weight: 10, " + neverConsolidate})
	c.applyPool(pool{name: "best-value", annotations: packed, spec: "weight: 100, " + neverConsolidate,
		requirements: "{key: " + v1alpha2.LabelValueForMoney + ", operator: In, values: [best]}"})
}

const stockPacking = v1alpha2.AnnotationPackForPrice + ": 'false'"

// packingCase is a workload, with the price of the best packing that is known for it.
type packingCase struct {
	shapes    []shape
	families  []string
	bestCents float64
}

// packingCases adds the recorded workloads to the built-in ones, if they are next to this checkout.
func packingCases(t *testing.T, catalog *upcloudtest.Catalog) map[string]packingCase {
	t.Helper()
	cases := map[string]packingCase{}
	plans := packingPlans(t, catalog)
	for name, shapes := range packingWorkloads {
		cases[name] = packingCase{shapes: shapes, bestCents: cheapestPacking(shapes, plans)}
	}
	text, err := os.ReadFile("../../../shared/packing/workloads.json")
	if errors.Is(err, fs.ErrNotExist) {
		return cases
	}
	require.NoError(t, err)
	var recorded map[string]struct {
		Families  []string
		Pods      []struct{ MilliCPU, MemoryMiB, Count int64 }
		BestKnown float64
	}
	require.NoError(t, json.Unmarshal(text, &recorded))
	for name, workload := range recorded {
		c := packingCase{families: workload.Families, bestCents: workload.BestKnown}
		for _, pods := range workload.Pods {
			c.shapes = append(c.shapes, shape{pods.MilliCPU, pods.MemoryMiB, pods.Count})
		}
		cases[name] = c
	}
	return cases
}

// packingVariants are the conditions under which each workload runs, on one plain NodePool.
var packingVariants = map[string]struct {
	setup

	annotations, timing string
}{
	"default":      {},
	"stock":        {annotations: stockPacking},
	"recorded":     {timing: "recorded"},
	"20 addresses": {setup: setup{cloud: func(c *upcloudtest.Cloud) { c.SetLimit(string(quota.PublicIPv4), 20) }}},
	"30 nodes":     {setup: setup{cloud: withThirtyNodes}},
}

func withThirtyNodes(c *upcloudtest.Cloud) {
	c.EditCluster(func(uks *upcloudtest.Cluster) { uks.ControlPlanePlan = "dev-md" })
}

func TestBenchPacking(t *testing.T) {
	catalog := testenv.WholeCatalog()
	results := benchmark(t, fmt.Sprintf("variant\tworkload (%d plans)\tnodes\tEUR/hour\tbest known\tratio\testimate over bill\trefused", len(catalog.Plans)))
	cases := packingCases(t, catalog)
	for variantName, variant := range packingVariants {
		for name, workload := range cases {
			if variantName == "recorded" && !slices.Contains([]string{"mixed", "services-3", "openb-b"}, name) {
				continue
			}
			t.Run(variantName+"/"+name, func(t *testing.T) {
				s := variant.setup
				s.Catalog = catalog
				s.env = asDeployed
				timing, err := sandbox.ParseTiming(cmp.Or(variant.timing, "fast"))
				require.NoError(t, err)
				s.Timing = timing
				c := start(t, s)
				c.apply(daemonSets)
				c.applyPool(pool{annotations: variant.annotations, spec: neverConsolidate})
				c.applyClass(fmt.Sprintf("planFilter: {families: [%s]}", strings.Join(workload.families, ", ")))
				c.createAsOneBatch(workload.shapes)
				estimated := c.estimatePerHour()
				c.startController()
				c.awaitAllRunning(workload.shapes)

				cents := c.Cloud.Bill().CentsPerHour
				results.add(variantName+"\t"+name, "%d\t%.4f\t%.4f\t%.3f\t%.3f\t%d",
					len(c.bought()), cents/100, workload.bestCents/100, cents/workload.bestCents, 100*estimated/cents, len(c.Cloud.Ledger(upcloudtest.CreateRefused)))
			})
		}
	}
}

// TestBenchCases prints the bill for the sample manifests that are next to this checkout.
func TestBenchCases(t *testing.T) {
	results := benchmark(t, "case\tservers created\tEUR/hour")
	read := func(t *testing.T, name string) string {
		t.Helper()
		text, err := os.ReadFile(testenv.Recorded(t, "../cases/"+name))
		require.NoError(t, err)
		return string(text)
	}
	for name, files := range map[string][]string{
		"saas, one plain NodePool": {"aws-habit.yaml", "saas.yaml"},
		"saas, released":           {"saas.yaml"},
		"buffer":                   {"buffer.yaml"},
		"late DaemonSet":           {"daemonset-left-pending.yaml"},
		"LimitRange":               {"daemonset-limitrange.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, setup{noController: true, Options: sandbox.Options{Catalog: testenv.WholeCatalog()}})
			c.allowCapacityBuffers()
			if name == "saas, released" {
				c.program, _ = releasedProgram(t, firstRelease)
				c.applyClass("")
				c.applyReleasedPools()
			}
			for _, file := range files {
				c.apply(read(t, file))
			}
			c.startController()
			c.awaitClaims(karpv1.ConditionTypeInitialized, 1)
			c.awaitSettled()
			results.add(name, "%d\t%.4f", len(c.bought()), c.Cloud.Bill().CentsPerHour/100)
		})
	}
}

// awaitSettled returns when every node is usable and every pod runs, also after two more rounds of disruption.
func (c *cluster) awaitSettled() {
	settled := func() bool {
		var pods corev1.PodList
		c.must(c.Client.List(c.t.Context(), &pods))
		return len(c.claims()) == len(c.claimsThatAre(karpv1.ConditionTypeInitialized)) &&
			!slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	}
	c.await("every pod to run", settled)
	c.awaitDisruptionRounds(2)
	c.await("every pod to run", settled)
}

// estimatePerHour runs the estimate command on everything in the cluster.
func (c *cluster) estimatePerHour() float64 {
	cmd := c.command("estimate", "-", "-o", "json")
	cmd.Stdin = strings.NewReader(c.kubectl("get", "deployments,daemonsets,nodepools,upcloudnodeclasses", "--all-namespaces", "-o", "yaml"))
	output, _ := cmd.Output() // It also fails if the nodes exceed the quota, and still prints them.
	var e struct{ Cost struct{ PerHour float64 } }
	require.NoError(c.t, json.Unmarshal(output, &e), "%s", output)
	return e.Cost.PerHour
}

// planBeforeBooting starts the controller, and keeps its servers from joining until release is called. Once
// they join, Kubernetes may place pods otherwise than core planned, and leave one that needs another node.
func (c *cluster) planBeforeBooting() (release func()) {
	release = c.Hold(sandbox.UserData)
	c.startController()
	c.awaitClaims(karpv1.ConditionTypeLaunched, 1)
	c.awaitRounds(2)
	return release
}

// createAsOneBatch stops the controller, and returns when all the pods are pending.
func (c *cluster) createAsOneBatch(workload []shape) {
	c.pauseOnceReady()
	for i, s := range workload {
		c.create(sandbox.Deployment(fmt.Sprint("app", i), int32(s.count), //nolint:gosec // The counts are small.
			fmt.Sprintf("cpu=%dm", s.milliCPU), fmt.Sprintf("memory=%dMi", s.mib)))
	}
	for i, s := range workload {
		c.await("the pods to be pending", func() bool { return len(c.pods(fmt.Sprint("app", i), sandbox.Unschedulable)) == int(s.count) })
	}
}

func (c *cluster) awaitAllRunning(workload []shape) {
	for i, s := range workload {
		c.awaitRunning(fmt.Sprint("app", i), int(s.count))
	}
}

// packingPlans is every plan on sale, with the room that the DaemonSets leave.
func packingPlans(t *testing.T, catalog *upcloudtest.Catalog) (plans []offer.SizedPlan) {
	t.Helper()
	for _, o := range offersOf(t, catalog) {
		room := o.Node.Allocatable()
		plans = append(plans, offer.SizedPlan{Price: o.Price, Allocatable: offer.Size{
			MilliCPU: room[capacity.CPU] - 360, MemoryBytes: room[capacity.Memory] - 524*capacity.MiB, Pods: room[capacity.Pods] - 4,
		}})
	}
	return plans
}

// cheapestPacking is exact. It finds the price of every smaller set of the pods
// in turn, as one node or as one node and a set already priced.
func cheapestPacking(workload []shape, plans []offer.SizedPlan) (cents float64) {
	sets := [][]int64{{}}
	for _, s := range workload {
		var longer [][]int64
		for _, set := range sets {
			for count := range s.count + 1 {
				longer = append(longer, append(slices.Clone(set), count))
			}
		}
		sets = longer
	}
	// Sets are in counting order, so the difference of two indexes is the index of their difference.
	cheapest := make([]float64, len(sets))
	var wholeNodes []int
	for i := 1; i < len(sets); i++ {
		cheapest[i] = math.Inf(1)
		for _, node := range wholeNodes {
			if isSubset(sets[node], sets[i]) {
				cheapest[i] = min(cheapest[i], cheapest[node]+cheapest[i-node])
			}
		}
		if alone := oneNode(workload, sets[i], plans); alone < cheapest[i] {
			cheapest[i] = alone
			wholeNodes = append(wholeNodes, i)
		}
	}
	return cheapest[len(sets)-1]
}

func isSubset(part, whole []int64) bool {
	for i := range part {
		if part[i] > whole[i] {
			return false
		}
	}
	return true
}

func oneNode(workload []shape, counts []int64, plans []offer.SizedPlan) (cents float64) {
	var load offer.Size
	for i, s := range workload {
		load.MilliCPU += s.milliCPU * counts[i]
		load.MemoryBytes += s.mib * capacity.MiB * counts[i]
		load.Pods += counts[i]
	}
	cents = math.Inf(1)
	for _, p := range plans {
		if p.Allocatable.Holds(load) {
			cents = min(cents, p.Price.PerHour()*100)
		}
	}
	return cents
}

func TestTheCheapestPackingMixesPlans(t *testing.T) {
	plans := []offer.SizedPlan{{Allocatable: offer.Size{MilliCPU: 1000, Pods: 9}, Price: 2e6}, {Allocatable: offer.Size{MilliCPU: 4000, Pods: 9}, Price: 5e6}}

	assert.InDelta(t, 5+5+2, cheapestPacking([]shape{{3000, 0, 2}, {1000, 0, 3}}, plans), 1e-9)
}
