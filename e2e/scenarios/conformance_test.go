package scenarios

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/coresuite"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
)

var (
	conformanceSandboxes = flag.Int("conformance.sandboxes", 0, "run Karpenter's own suites, in this many sandboxes at once")
	conformanceFocus     = flag.String("conformance.focus", "", "run only the specs whose names match this")
)

const skipList = "e2e/scenarios/testdata/conformance-skipped.yaml"

var (
	// slowSpecs wait for core's timeouts of many minutes, so they start first.
	slowSpecs = regexp.MustCompile(`Drift Failure should not disrupt|registration timeout|node limits when provisioning`)
	// portSpecs each listen on port 8080, and so run one after the other.
	portSpecs = regexp.MustCompile(`Chaos`)
	// largeSpecs have a hundred pods, and as many as a hundred nodes. They run alone, because
	// together with other specs they overload the API server until the controller loses its lease.
	largeSpecs = regexp.MustCompile(`Regression (Performance|Integration Utilization)`)
	// stockPackingSpecs require one node for pods that cost less on two.
	stockPackingSpecs = regexp.MustCompile(`should pack pods the cluster's defaults don't apply to`)
	// stockEvictionSpecs require that a node expires although its budgets allow no drift, or that a reboot deletes a pod.
	stockEvictionSpecs = regexp.MustCompile(`Expiration should|Reboot should delete a pod`)
)

func TestConformance(t *testing.T) {
	if *conformanceSandboxes == 0 {
		t.Skip("Karpenter's own suites; run `make conformance`")
	}
	dir, err := filepath.Abs(filepath.Join(repository, "bin", "conformance"))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))
	specs, skipped := conformanceSpecs(t, dir)
	small, large := queuesOf(specs)
	var outcomes sync.Map
	t.Run("together", func(t *testing.T) { runQueue(t, small, *conformanceSandboxes, dir, &outcomes) })
	t.Run("alone", func(t *testing.T) { runQueue(t, large, 1, dir, &outcomes) })

	passed := 0
	for _, spec := range specs {
		stored, ran := outcomes.Load(spec.Name)
		switch outcome, _ := stored.(coresuite.Outcome); {
		case !ran:
			t.Errorf("not run: %s", spec.Name)
		case outcome.State != types.SpecStatePassed:
			t.Errorf("%s: %s\n%s", outcome.State, spec.Name, outcome.Why)
		default:
			passed++
		}
	}
	t.Logf("%d passed, %d failed, %d skipped. The logs are in %s", passed, len(specs)-passed, skipped, dir)
}

// conformanceSpecs returns the specs to run, and how many are on the list of skipped ones.
func conformanceSpecs(t *testing.T, dir string) (specs []coresuite.Spec, skipped int) {
	t.Helper()
	var reasons map[string]string
	require.NoError(t, yaml.UnmarshalStrict([]byte(readFile(t, skipList)), &reasons))
	focus, err := regexp.Compile(*conformanceFocus)
	require.NoError(t, err)
	for _, suite := range []string{"disruption", "regression"} {
		all, err := coresuite.Build(t.Context(), dir, suite)
		require.NoError(t, err)
		for _, spec := range all {
			if reasons[spec.Name] != "" {
				skipped++
			} else if focus.MatchString(spec.Name) {
				specs = append(specs, spec)
			}
		}
	}
	require.Len(t, reasons, skipped, "%s names a spec that does not exist, or gives no reason", skipList)
	require.NotEmpty(t, specs, "no spec matches the focus")
	return specs, skipped
}

// batch is specs that run one after the other.
type batch []coresuite.Spec

func queuesOf(specs []coresuite.Spec) (small, large chan batch) {
	var onPort batch
	var slow, quick, alone []batch
	for _, spec := range specs {
		switch {
		case largeSpecs.MatchString(spec.Name):
			alone = append(alone, batch{spec})
		case portSpecs.MatchString(spec.Name):
			onPort = append(onPort, spec)
		case slowSpecs.MatchString(spec.Name):
			slow = append(slow, batch{spec})
		default:
			quick = append(quick, batch{spec})
		}
	}
	if len(onPort) > 0 {
		slow = append(slow, onPort)
	}
	return queueOf(slices.Concat(slow, quick)), queueOf(alone)
}

func queueOf(batches []batch) chan batch {
	queue := make(chan batch, len(batches))
	for _, specs := range batches {
		queue <- specs
	}
	close(queue)
	return queue
}

// runQueue starts parallel subtests, each with a sandbox, that empty the queue.
func runQueue(t *testing.T, queue chan batch, sandboxes int, dir string, outcomes *sync.Map) {
	t.Helper()
	for i := range min(sandboxes, len(queue)) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			c := startFromChart(t)
			for specs := range queue {
				for _, spec := range specs {
					outcomes.Store(spec.Name, c.runSpec(spec, dir))
				}
			}
			c.awaitNothingLeft()
		})
	}
}

// poolFor limits the plans as the suites do for kwok. The suites expect other providers to set these limits themselves.
func poolFor(spec coresuite.Spec) string {
	cores := "operator: Lt, values: ['32']"
	if strings.Contains(spec.Name, "CapacityBuffer") {
		cores = "operator: In, values: ['2']"
	}
	annotations := ""
	if stockPackingSpecs.MatchString(spec.Name) {
		annotations = stockPacking
	}
	if stockEvictionSpecs.MatchString(spec.Name) {
		annotations = unprotected
	}
	return `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default, annotations: {` + annotations + `}}, spec: {
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: Never},
  template: {spec: {requirements: [
    {key: kubernetes.io/os, operator: In, values: [linux]},
    {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
    {key: ` + v1alpha2.LabelCPU + `, ` + cores + `}]}}}}`
}

// classFor allows GPU plans by name for the spec that moves an ordinary pod to spot. UpCloud sells only those as spot.
func classFor(spec coresuite.Spec) string {
	if strings.HasSuffix(spec.Name, "NodePool Drift NodeRequirements") {
		return classManifest("default", "planFilter: {families: [STARTER, GPU]}")
	}
	return classManifest("default", "")
}

// runSpec runs the spec, and writes its log and the controller's log for that time to dir.
func (c *chartCluster) runSpec(spec coresuite.Spec, dir string) coresuite.Outcome {
	c.must(os.WriteFile(c.Path("nodepool.yaml"), []byte(poolFor(spec)), 0o600))
	c.must(os.WriteFile(c.Path("nodeclass.yaml"), []byte(classFor(spec)), 0o600))
	name := regexp.MustCompile(`\W+`).ReplaceAllString(spec.Name, "-")
	log, err := os.Create(filepath.Join(dir, name[:min(len(name), 200)]+".log"))
	c.must(err)
	defer func() { _ = log.Close() }()

	began := time.Now()
	logged := len(c.readLog(sandbox.ControllerLog))
	ended := make(chan coresuite.Outcome, 1)
	go func() {
		ended <- spec.Run(c.t.Context(), c.Path("kubeconfig"), log,
			"-default-nodeclass="+c.Path("nodeclass.yaml"), "-default-nodepool="+c.Path("nodepool.yaml"),
			"-repair-condition=ReadonlyFilesystem=True", "-reboot-condition=KernelDeadlock=True")
	}()
	for {
		select {
		case err := <-c.Failed():
			c.must(err)
		case <-time.After(2 * time.Second):
			c.followRollout()
		case outcome := <-ended:
			_, err = log.WriteString(c.readLog(sandbox.ControllerLog)[logged:])
			c.must(err)
			c.t.Logf("%s in %s: %s", outcome.State, time.Since(began).Round(time.Second), spec.Name)
			return outcome
		}
	}
}
