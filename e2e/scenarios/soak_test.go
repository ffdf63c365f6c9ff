package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

var soakFor = flag.Duration("soak", 0, "churn nodes for this long")

// soakTolerance is how much higher a measure may be in the last third of a soak than in the second.
// The heap's tolerance allows for client-go's event caches, which take longer than a soak to fill.
var soakTolerance = map[string]float64{"goroutines": 1.05, "live heap in MiB": 1.15, "metric series": 1.02, "tokens": 1, "certificate requests": 1}

func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("a soak; run `make soak`")
	}
	c := start(t, setup{env: []string{"LOG_LEVEL=info"}, Options: sandbox.Options{BillingPeriod: time.Minute}})
	c.applyClass("")
	c.applyPool(pool{requirements: plansIn("CLOUDNATIVE-2xCPU-4GB"), spec: allAtOnce})
	random := rand.New(rand.NewPCG(1, 1))
	all := figures{}
	end := time.Now().Add(*soakFor)
	for cycle := 0; time.Now().Before(end); cycle++ {
		c.churn(cycle, 8+random.IntN(8))
		measured := c.idleUsage()
		t.Logf("after %d servers: %v", len(c.bought()), measured)
		all.add(measured)
	}
	for measure, values := range all {
		third := len(values) / 3
		require.Positive(t, third, "the soak was too short for three cycles")
		second := values[len(values)-2*third : len(values)-third]
		last := values[len(values)-third:]
		t.Logf("%s: first third %s, second %s, last %s", measure, values[:third], second, last)
		assert.LessOrEqual(t, last.Median(), second.Median()*soakTolerance[measure], "%s keep growing", measure)
	}
}

// churn launches nodes, stops one outside Karpenter or makes all of them drift, and then removes the workload.
func (c *cluster) churn(cycle, nodes int) {
	deployment := testbed.Deployment(fmt.Sprint("app", cycle), int32(nodes), "cpu=1500m") //nolint:gosec // The counts are small.
	c.create(deployment)
	c.awaitRunning(deployment.Name, nodes)
	toReplace := c.awaitClaims(karpv1.ConditionTypeInitialized, nodes)
	if cycle%2 == 0 {
		toReplace = toReplace[:1]
		c.must(c.Cloud.StopServer(strings.TrimPrefix(toReplace[0].Status.ProviderID, "upcloud:////")))
	} else {
		c.applyClass(fmt.Sprintf("labels: {cycle: '%d'}", cycle))
	}
	c.await("nodes to be replaced", func() bool {
		return !slices.ContainsFunc(c.claims(), func(claim karpv1.NodeClaim) bool {
			return slices.ContainsFunc(toReplace, func(d karpv1.NodeClaim) bool { return d.UID == claim.UID })
		})
	})
	c.awaitRunning(deployment.Name, nodes)
	c.must(c.Client.Delete(c.t.Context(), deployment))
	c.await("the NodeClaims to be deleted", func() bool { return len(c.claims()) == 0 })
	c.awaitDisruptionRounds(0) // This gives Kubernetes' garbage collector time to run.
}

// idleUsage measures the resources that are still in use when no node is left.
func (c *cluster) idleUsage() map[string]float64 {
	metrics, err := c.controller.Metrics(c.t.Context())
	c.must(err)
	var requests certificatesv1.CertificateSigningRequestList
	c.must(c.Client.List(c.t.Context(), &requests))
	var tokens corev1.SecretList
	c.must(c.Client.List(c.t.Context(), &tokens, client.MatchingFields{"type": string(corev1.SecretTypeBootstrapToken)}))
	heap := c.metric("go_gc_heap_live_bytes")
	require.Positive(c.t, heap)
	return map[string]float64{
		"goroutines": c.metric("go_goroutines"), "live heap in MiB": heap / (1 << 20),
		"metric series": float64(len(regexp.MustCompile(`(?m)^[a-z]`).FindAllString(metrics, -1))),
		"tokens":        float64(len(tokens.Items)), "certificate requests": float64(len(requests.Items)),
	}
}
