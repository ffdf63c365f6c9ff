package scenarios

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var repeats = flag.Int("repeats", 3, "how many times a speed benchmark repeats each run")

// providerStarter starts a provider with a NodePool of the plans that have up to eight cores.
type providerStarter func(*testing.T) *cluster

func TestBenchAgainstKWOK(t *testing.T) {
	catalog := testenv.WholeCatalog()
	results := benchmark(t, fmt.Sprintf("pods\tmeasure (%d plans)\tours\tkwok\tratio of each pair", len(catalog.Plans)))
	offers := offersOf(t, catalog)
	program := filepath.Join(t.TempDir(), "kwok")
	run(t, ".", "go", "build", "-o", program, "sigs.k8s.io/karpenter/kwok")
	providers := map[string]providerStarter{"ours": oursOn(catalog, offers), "kwok": kwokOn(program, offers)}

	for _, pods := range []int{1000, 3000} {
		all := map[string]figures{"ours": {}, "kwok": {}}
		// The providers alternate, so that both are affected if the machine slows down over time.
		for repeat := range *repeats {
			for _, name := range []string{"ours", "kwok"} {
				t.Run(fmt.Sprintf("%d/%s/%d", pods, name, repeat), func(t *testing.T) {
					all[name].add(scaleUp(t, providers[name], offers, pods))
				})
			}
		}
		for measure, ours := range all["ours"] {
			if kwok := all["kwok"][measure]; len(kwok) == len(ours) {
				decimals := 1
				if measure == hourlyCost {
					decimals = 4
				}
				results.add(fmt.Sprintf("%4d\t%s", pods, measure), "%s\t%s\t%s", ours.format(decimals), kwok.format(decimals), ours.over(kwok).format(2))
			}
		}
	}
}

const hourlyCost = "EUR/hour"

// scaleUp measures from the controller's start until the last pod is bound. Ten pods fit a node. All pods
// are pending before the controller starts. A Deployment takes about as long to create them as core's longest
// batch, so otherwise the split into batches would decide both the time and the number of nodes.
func scaleUp(t *testing.T, start providerStarter, offers []offer.Offer, pods int) map[string]float64 {
	t.Helper()
	c := start(t)
	// 3,000 pods need more nodes than UpCloud supports. The controller reads this limit when it starts again.
	c.Cloud.SetNodeLimit("prod-md", 120*pods/1000)
	c.pauseOnceReady()
	c.create(sandbox.Deployment("web", int32(pods), "cpu=750m", "memory=512Mi")) //nolint:gosec // The counts are small.
	c.awaitPods(pods, sandbox.Unschedulable)

	began := time.Now()
	c.startController()
	c.awaitPods(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
	took := time.Since(began)

	process, err := procfs.NewProc(c.controller.PID())
	require.NoError(t, err, "this benchmark reads /proc")
	stat, err := process.Stat()
	c.must(err)
	status, err := process.NewStatus()
	c.must(err)
	requests := c.metric(`client_go_request_total{.*}`)
	claims := c.claims()
	cost := 0.0
	for _, claim := range claims {
		if i := slices.IndexFunc(offers, func(o offer.Offer) bool { return o.Plan.Name == claim.Labels[corev1.LabelInstanceTypeStable] }); i >= 0 {
			cost += offers[i].Price.PerHour()
		}
	}
	measured := map[string]float64{
		"seconds until bound": took.Seconds(), "peak MiB": float64(status.VmHWM) / (1 << 20), "CPU seconds": stat.CPUTime(),
		"servers": float64(len(claims)), hourlyCost: cost, "requests to Kubernetes": requests,
	}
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
