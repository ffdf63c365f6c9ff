package scenarios

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var repeats = flag.Int("repeats", 3, "how many times a speed benchmark repeats each run")

// providerStarter starts a provider with a NodePool of the plans that have up to eight cores.
type providerStarter func(*testing.T) *cluster

func TestBenchAgainstKWOK(t *testing.T) {
	catalog := testenv.WholeCatalog()
	table := benchmark(t, fmt.Sprintf("pods\tmeasure (%d plans)\tours\tkwok\tratio of each pair", len(catalog.Plans)))
	offers := testenv.Offers(t, catalog)
	program := filepath.Join(t.TempDir(), "kwok")
	run(t, ".", "go", "build", "-o", program, "sigs.k8s.io/karpenter/kwok")
	providers := map[string]providerStarter{"ours": oursOn(catalog, offers), "kwok": kwokOn(program, offers)}

	for name, run := range map[string]func(*testing.T, providerStarter) map[string]float64{
		"1000":   func(t *testing.T, start providerStarter) map[string]float64 { return scaleUp(t, start, offers, 1000) },
		"3000":   func(t *testing.T, start providerStarter) map[string]float64 { return scaleUp(t, start, offers, 3000) },
		"steady": staySteady,
	} {
		var mu sync.Mutex
		all := map[string]figures{"ours": {}, "kwok": {}}
		// The providers alternate, so that both are affected if the machine slows down over time.
		for repeat := range *repeats {
			for _, provider := range []string{"ours", "kwok"} {
				t.Run(fmt.Sprintf("%s/%s/%d", name, provider, repeat), func(t *testing.T) {
					measured := run(t, providers[provider])
					mu.Lock()
					defer mu.Unlock()
					all[provider].add(measured)
				})
			}
		}
		t.Cleanup(func() { addComparison(table, name, all["ours"], all["kwok"]) })
	}
}

func addComparison(table *results.Table, name string, allOurs, allKWOK figures) {
	for measure, ours := range allOurs {
		if kwok := allKWOK[measure]; len(kwok) == len(ours) {
			decimals := 1
			if measure == hourlyCost {
				decimals = 4
			}
			table.Add(name+"\t"+measure, "%s\t%s\t%s", ours.Format(decimals), kwok.Format(decimals), ours.Over(kwok).Format(2))
		}
	}
}

const hourlyCost = "EUR/hour"

// scaleUp measures from the controller's start until the last pod is bound. Ten pods fit a node. All pods
// are pending before the controller starts. A Deployment takes about as long to create them as core's longest
// batch, so otherwise the split into batches would decide both the time and the number of nodes.
func scaleUp(t *testing.T, start providerStarter, offers []offer.Offer, pods int) map[string]float64 {
	t.Helper()
	c := withPendingPods(t, start, pods)
	began := time.Now()
	c.startController()
	c.awaitPods(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
	took := time.Since(began)

	cpuSeconds, peakMiB := c.controllerUsage()
	requests := c.metric(`client_go_request_total{.*}`)
	claims := c.claims()
	cost := 0.0
	for _, claim := range claims {
		if i := slices.IndexFunc(offers, func(o offer.Offer) bool { return o.Plan.Name == claim.Labels[corev1.LabelInstanceTypeStable] }); i >= 0 {
			cost += offers[i].Price.PerHour()
		}
	}
	measured := map[string]float64{
		"seconds until bound": took.Seconds(), "peak MiB": peakMiB, "CPU seconds": cpuSeconds,
		"servers": float64(len(claims)), hourlyCost: cost, "requests to Kubernetes": requests,
	}
	t.Log(measured)
	return measured
}

// withPendingPods returns a cluster whose controller is stopped.
func withPendingPods(t *testing.T, start providerStarter, pods int) *cluster {
	t.Helper()
	c := start(t)
	// 3,000 pods need more nodes than UpCloud supports. The controller reads this limit when it starts again.
	c.Cloud.SetNodeLimit("prod-md", 120*pods/1000)
	c.pauseOnceReady()
	c.create(testbed.Deployment("web", int32(pods), "cpu=750m", "memory=512Mi")) //nolint:gosec // The counts are small.
	c.awaitPods(pods, testbed.Unschedulable)
	return c
}

func (c *cluster) controllerUsage() (cpuSeconds, peakMiB float64) {
	process, err := procfs.NewProc(c.controller.PID())
	require.NoError(c.t, err, "this benchmark reads /proc")
	stat, err := process.Stat()
	c.must(err)
	status, err := process.NewStatus()
	c.must(err)
	return stat.CPUTime(), float64(status.VmHWM) / (1 << 20)
}

// staySteady measures ten minutes of 100 full nodes that may be consolidated, and one pod that fits nowhere.
// Its runs mostly wait, so they share the machine.
func staySteady(t *testing.T, start providerStarter) map[string]float64 {
	t.Helper()
	t.Parallel()
	const pods, settlingTime, window = 1000, time.Minute, 10 * time.Minute
	c := withPendingPods(t, start, pods)
	c.startController()
	c.awaitPods(pods, testbed.Running)
	c.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, `{"spec": {"disruption": {"consolidateAfter": "0s"}}}`)
	c.create(testbed.Deployment("huge", 1, "cpu=500"))
	time.Sleep(settlingTime)

	before, _ := c.controllerUsage()
	time.Sleep(window)
	after, _ := c.controllerUsage()
	measured := map[string]float64{"CPU seconds": after - before, "servers": float64(len(c.claims()))}
	t.Log(measured)
	return measured
}

// upToEightCores lists the plans by name, because the two providers have no common label for cores.
func upToEightCores(offers []offer.Offer) string {
	var names []string
	for _, o := range offers {
		if o.Plan.Cores <= 8 {
			names = append(names, o.Plan.Name)
		}
	}
	return plansIn(names...)
}

func oursOn(catalog *upcloudtest.Catalog, offers []offer.Offer) providerStarter {
	return func(t *testing.T) *cluster {
		t.Helper()
		c := startAlone(t, setup{env: asDeployed, instant: true, Options: sandbox.Options{Catalog: catalog, BillingPeriod: time.Hour}})
		c.applyClass("")
		c.applyPool(pool{requirements: upToEightCores(offers), spec: neverConsolidate})
		return c
	}
}

// kwokObjects give kwok our ServiceAccount, so that the API server queues its requests as it does ours.
const kwokObjects = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kwok},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
 subjects: [{kind: ServiceAccount, namespace: karpenter, name: karpenter-upcloud}]}
---
{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {` + neverConsolidate + `, template: {spec: {
 nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default},
 requirements: [%s]}}}}`

func kwokOn(program string, offers []offer.Offer) providerStarter {
	return func(t *testing.T) *cluster {
		t.Helper()
		c := startAlone(t, setup{noController: true, otherProgram: program, env: asDeployed, instant: true})
		c.apply(coreFile(t, "kwok/apis/crds/karpenter.kwok.sh_kwoknodeclasses.yaml"))
		c.await("KWOKNodeClass to be served", func() bool { return c.Apply(t.Context(), fmt.Sprintf(kwokObjects, upToEightCores(offers))) == nil })
		c.must(c.AttachKubelets(t.Context()))
		encoded, err := json.Marshal(kwokInstanceTypes(offers, c.Cloud.Zone()))
		c.must(err)
		c.must(os.WriteFile(c.Path("plans.json"), encoded, 0o600))
		c.env = append(c.env, "INSTANCE_TYPES_FILE_PATH="+c.Path("plans.json"), "FEATURE_GATES=NodeRepair=true")
		c.startController()
		return c
	}
}

// kwokInstanceTypes have our prices and our allocatable resources, after kwok subtracts its fixed 100m and 10 MiB.
func kwokInstanceTypes(offers []offer.Offer, zone string) (instanceTypes []any) {
	type object = map[string]any
	is := func(key, value string) object { return object{"key": key, "operator": "In", "values": []string{value}} }
	for _, o := range offers {
		allocatable := o.Node.Allocatable()
		instanceTypes = append(instanceTypes, object{
			"name": o.Plan.Name, "architecture": "amd64", "operatingSystems": []string{"linux"},
			"resources": object{
				"cpu": fmt.Sprintf("%dm", allocatable[capacity.CPU]+100), "memory": allocatable[capacity.Memory] + 10*capacity.MiB,
				"pods": allocatable[capacity.Pods], "ephemeral-storage": allocatable[capacity.Storage],
			},
			"offerings": []object{{"Price": o.Price.PerHour(), "Requirements": []object{
				is(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand), is(corev1.LabelTopologyZone, zone),
			}}},
		})
	}
	return instanceTypes
}
