package benchmarks

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/results"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster/clustertest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var stockPacking = map[string]string{v1alpha2.AnnotationPackForPrice: "false"}

// packingVariants are the conditions under which each workload runs. threshold is the most that one may cost, over the best known packing.
var packingVariants = map[string]struct {
	annotations map[string]string
	prepare     func(*upcloudtest.Cloud)
	threshold   float64
}{
	"default":      {threshold: 1.03},
	"stock":        {annotations: stockPacking, threshold: 4},
	"20 addresses": {prepare: func(c *upcloudtest.Cloud) { c.SetLimit("public_ipv4", 20) }, threshold: 1.10},
	"30 nodes": {threshold: 1.03, prepare: func(c *upcloudtest.Cloud) {
		c.EditCluster(func(uks *upcloudtest.Cluster) { uks.ControlPlanePlan = "dev-md" })
	}},
}

// start returns a cluster with a NodeClass of the workload's families, and with this NodePool.
func (p packingCase) start(t *testing.T, pool *karpv1.NodePool) clustertest.Fleet {
	t.Helper()
	f := clustertest.Start(t, cluster.Options{Catalog: p.catalog, LogPath: *logPath})
	f.Install(replay.Manifests{NodePools: []*karpv1.NodePool{pool}})
	f.Must(f.Apply(t.Context(), fmt.Sprintf(
		"{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass, metadata: {name: default}, spec: {planFilter: {families: [%s]}}}",
		strings.Join(p.families, ", "))))
	return f
}

// runAsOneBatch starts the controller when all the pods are pending, and returns when they run.
func (p packingCase) runAsOneBatch(f clustertest.Fleet) {
	for i, s := range p.shapes {
		f.Create(p.deployment(i, s.count))
	}
	time.Sleep(time.Minute)
	f.StartController()
	f.AwaitNoPendingPod()
}

// hourly is a fleet whose pods all run.
type hourly struct {
	Servers, Refused int
	Cents, BestCents float64
}

func hourlyOf(f clustertest.Fleet) hourly {
	return hourly{
		Servers: len(f.Cloud.Ledger(upcloudtest.ServerCreated)), Refused: len(f.Cloud.Ledger(upcloudtest.CreateRefused)), Cents: f.Cloud.Bill().CentsPerHour,
	}
}

// TestPacking runs each case once, because one batch is always packed in the same way.
func TestPacking(t *testing.T) {
	long(t)
	catalog := testenv.WholeCatalog()
	table := results.NewTable(t, fmt.Sprintf("variant\tworkload (%d plans)\tnodes\tEUR/hour\tbest known\tratio", len(catalog.Plans)))
	for name, workload := range packingCases(t, catalog) {
		for variantName, variant := range packingVariants {
			repeat(t, variantName+"/"+name, 1, func(t *testing.T) hourly {
				pool := replay.PlainPool("default", "default")
				pool.Annotations = variant.annotations
				pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration(karpv1.Never)
				f := workload.start(t, pool)
				if variant.prepare != nil {
					variant.prepare(f.Cloud)
				}
				workload.runAsOneBatch(f)
				result := hourlyOf(f)
				result.BestCents = workload.bestCents(t)
				return result
			}, func(runs []hourly) {
				h := runs[0]
				table.Add(variantName+"\t"+name, "%d\t%.4f\t%.4f\t%.3f", h.Servers, h.Cents/100, h.BestCents/100, h.Cents/h.BestCents)
				assert.LessOrEqual(t, h.Cents/h.BestCents, variant.threshold, "%s, %s", variantName, name)
				assert.Zero(t, h.Refused, "%s, %s", variantName, name)
			})
		}
	}
}

var withBuffers = map[string]string{"FEATURE_GATES": "CapacityBuffer=true"}

// TestCases prices the sample manifests that are next to this checkout.
func TestCases(t *testing.T) {
	long(t)
	table := results.NewTable(t, "case\tservers created\tEUR/hour")
	for name, each := range map[string]struct {
		files     []string
		threshold float64
	}{
		"saas":           {[]string{"aws-habit.yaml", "saas.yaml"}, 0.26},
		"buffer":         {[]string{"buffer.yaml"}, 0.18},
		"late DaemonSet": {[]string{"daemonset-left-pending.yaml"}, 0.075},
		"LimitRange":     {[]string{"daemonset-limitrange.yaml"}, 0.012},
	} {
		testenv.Recorded(t, "../cases")
		repeat(t, name, *repeats, func(t *testing.T) hourly {
			f := clustertest.Start(t, cluster.Options{Catalog: testenv.WholeCatalog(), Env: withBuffers})
			for _, file := range each.files {
				text, err := os.ReadFile(recorded("cases/" + file))
				require.NoError(t, err)
				f.Must(f.Apply(t.Context(), string(text)))
			}
			time.Sleep(time.Minute)
			f.StartController()
			time.Sleep(15 * time.Minute)
			f.AwaitNoPendingPod()
			return hourlyOf(f)
		}, func(runs []hourly) {
			bill := figure(runs, func(h hourly) float64 { return h.Cents / 100 })
			table.Add(name, "%s\t%s", figure(runs, func(h hourly) int { return h.Servers }).Format(0), bill.Format(4))
			assert.LessOrEqual(t, bill.Median(), each.threshold, name)
		})
	}
}
