package scenarios

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// purchaseLoops are the ways in which each server turns out to be of no use. sabotage is called once for each usable node.
var purchaseLoops = map[string]struct {
	template, cause string
	sabotage        func(*cluster, *karpv1.NodeClaim)
}{
	"a taint after joining": {cause: "surprise:NoExecute", sabotage: func(c *cluster, claim *karpv1.NodeClaim) {
		c.kubectl("taint", "node", claim.Status.NodeName, "surprise:NoExecute")
	}},
	"drifted from birth": {cause: "NodeClassDrifted", sabotage: func(c *cluster, claim *karpv1.NodeClaim) {
		c.patch(claim, `{"metadata":{"annotations":{"`+v1alpha2.AnnotationHash+`":"other"}}}`)
	}},
	"dies after joining": {cause: "what may stop its server", sabotage: func(c *cluster, claim *karpv1.NodeClaim) {
		c.fault(faults.Request{Name: "stop", Target: claim.Status.NodeName})
	}},
	"a short expireAfter": {cause: "expired after 30s", template: "expireAfter: 30s", sabotage: func(*cluster, *karpv1.NodeClaim) {}},
}

func TestAPurchaseLoopIsPausedAfterThreeServersDespiteCrashesAndASecondNodePool(t *testing.T) {
	long(t)
	t.Parallel()
	for name, loop := range purchaseLoops {
		t.Run(name, func(t *testing.T) {
			c := start(t, setup{Options: sandbox.Options{BillingPeriod: time.Hour}})
			c.applyClass("")
			c.applyPool(pool{template: loop.template, spec: "weight: 10, " + allAtOnce})
			c.applyPool(pool{name: "fallback", template: loop.template, spec: allAtOnce})
			c.awaitPoolsReady()
			c.create(testbed.Deployment("web", 1, "cpu=500m"))

			sabotaged := sets.New[string]()
			started := time.Now()
			c.await("the pause", func() bool {
				for _, claim := range c.claimsThatAre(karpv1.ConditionTypeInitialized) {
					if !sabotaged.Has(claim.Name) {
						sabotaged.Insert(claim.Name)
						loop.sabotage(c, &claim)
					}
				}
				if time.Since(started) > 40*time.Second {
					c.crash()
					started = time.Now()
				}
				return c.poolPause("default") != "" || len(c.bought()) > 3
			})
			c.await("the pause to be stored", func() bool {
				output, _ := c.cli("", "status")
				return strings.Contains(output, "launches are paused") || len(c.bought()) > 3
			})
			c.crash()
			c.awaitDisruptionRounds(3)

			assert.Len(t, c.bought(), 3)
			assert.Contains(t, c.poolPause("default"), loop.cause)
			assert.Contains(t, c.awaitEventOn("NodePool", "WastedPurchases").Message, loop.cause)

			c.applyPool(pool{spec: "weight: 20, " + allAtOnce})
			c.awaitLedger(upcloudtest.ServerCreated, 4)
			c.await("the condition to be removed", func() bool { return c.poolPause("default") == "" })
		})
	}
}

// poolPause is the message of the NodePool's LaunchesAllowed condition, or "" if it has none.
func (c *cluster) poolPause(name string) string {
	var p karpv1.NodePool
	c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Name: name}, &p))
	if condition := p.StatusConditions().Get(v1alpha2.ConditionLaunchesAllowed); condition.IsFalse() {
		return condition.Message
	}
	return ""
}

func TestNothingIsBoughtForAPodThatCouldNotRunOrNeedsNoGPU(t *testing.T) {
	c := start(t, setup{})
	c.applyClass("taints: [{key: team, effect: NoSchedule}]")
	c.applyPool(pool{spec: allAtOnce})
	c.apply(classManifest("plain", ""))
	c.applyPool(pool{name: "spot", class: "plain", requirements: "{key: karpenter.sh/capacity-type, operator: In, values: [spot]}"})
	for _, name := range []string{"default", "spot"} {
		c.create(testbed.InPool(testbed.Deployment(name, 1, "cpu=500m"), name))
	}

	assert.Contains(t, c.awaitEventOn("Pod", "NodeClassTaint").Message, "team:NoSchedule")
	assert.Contains(t, c.awaitEventOn("Pod", "SpotIsGPUOnly").Message, "only for GPU plans")
	assert.Empty(t, c.bought())

	tolerant := testbed.InPool(testbed.Deployment("tolerant", 1, "cpu=500m"), "default")
	tolerant.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}
	c.create(tolerant)
	c.awaitRunning("tolerant", 1)
	c.awaitDisruptionRounds(1)
	assert.Len(t, c.bought(), 1)
	assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))
}

func TestTwoHundredShortJobsWasteNoPurchase(t *testing.T) {
	long(t)
	const count = 200
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{spec: "limits: {cpu: 24}, " + allAtOnce})
	random := rand.New(rand.NewPCG(1, 0))
	for i := range count {
		template := testbed.Deployment("job", 1, fmt.Sprintf("cpu=%dm", 500*(1+random.IntN(4)))).Spec.Template
		template.Annotations = map[string]string{kubelet.RunForAnnotation: fmt.Sprint(1+random.IntN(4), "s")}
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		meta := metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: fmt.Sprint("job-", i)}
		// Some CI systems create Jobs, and others create pods.
		if i%2 == 0 {
			c.create(&batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: template}})
		} else {
			meta.Labels = template.Labels
			meta.Annotations = template.Annotations
			c.create(&corev1.Pod{ObjectMeta: meta, Spec: template.Spec})
		}
		// Each wave ends with no node, so that the next buys its own.
		if i%40 == 39 {
			c.awaitNothingLeftAfterJobs()
		}
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
	}

	wasted, err := c.Events(t.Context(), "PurchaseWasted")
	require.NoError(t, err)
	assert.Empty(t, wasted)
	assert.GreaterOrEqual(t, len(c.bought()), 5)
	t.Logf("%d servers", len(c.bought()))
}

func (c *cluster) awaitNothingLeftAfterJobs() {
	c.await("the jobs to end", func() bool {
		return len(c.pods("job", func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded })) == 0
	})
	c.awaitNothingLeft()
}
