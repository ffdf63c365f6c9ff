package disruption_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAnEmptyNodeIsHeldUntilItsHourIsNearlyOver(t *testing.T) {
	env := newEnvironment(t)
	env.AddNode("a", coretest.SmallPlan, 0)
	method := env.wrap(emptiness())

	env.Clock.Step(57 * time.Minute)
	assert.Empty(t, env.disrupted(method))
	assert.Len(t, env.Recorder.Messages("HeldForPaidTime"), 1)
	cachedSince := env.Cluster.ConsolidationState()

	env.Clock.Step(10 * time.Second)
	assert.Equal(t, []string{"a"}, env.disrupted(method))
	assert.NotEqual(t, cachedSince, env.Cluster.ConsolidationState(), "core must forget that it had nothing to do")
}

func TestDriftAnOptOutAndAnUnknownStartAreNotHeld(t *testing.T) {
	for name, arrange := range map[string]func(*environment, *karpv1.NodeClaim) *fakeMethod{
		"drift": func(*environment, *karpv1.NodeClaim) *fakeMethod { return drift() },
		"no billing period": func(env *environment, _ *karpv1.NodeClaim) *fakeMethod {
			env.config.BillingPeriod = 0
			return emptiness()
		},
		"the NodePool opts out": func(env *environment, _ *karpv1.NodeClaim) *fakeMethod {
			env.Pool.Annotations = map[string]string{v1alpha2.AnnotationPaidHour: "false"}
			env.Update(env.Pool)
			return emptiness()
		},
		"no paid-from annotation": func(env *environment, claim *karpv1.NodeClaim) *fakeMethod {
			delete(claim.Annotations, v1alpha2.AnnotationPaidFrom)
			env.Update(claim)
			return emptiness()
		},
	} {
		env := newEnvironment(t)
		method := arrange(env, env.AddNode("a", coretest.SmallPlan, time.Minute))

		assert.Equal(t, []string{"a"}, env.disrupted(env.wrap(method)), name)
	}
}

func TestATightBudgetGoesToTheMostUrgentNode(t *testing.T) {
	env := newEnvironment(t)
	env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "1"}}
	env.Update(env.Pool)
	env.AddNode("expensive", "CLOUDNATIVE-4xCPU-8GB", 58*time.Minute)
	env.AddNode("urgent", coretest.SmallPlan, 59*time.Minute)

	assert.Equal(t, []string{"urgent"}, env.disrupted(env.wrap(emptiness())))
}

func TestTheGracePeriodsOfPodsAndDaemonSetsAddUp(t *testing.T) {
	for age, due := range map[time.Duration]bool{37 * time.Minute: false, 38 * time.Minute: true} {
		env := newEnvironment(t)
		env.AddNode("a", coretest.SmallPlan, age)
		pod := testenv.Replica("web", "a", "cpu=100m")
		pod.Spec.TerminationGracePeriodSeconds = new(int64(600))
		daemon := testenv.RunningPod("logs", "a")
		daemon.Spec.TerminationGracePeriodSeconds = new(int64(300))
		daemon.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet"}}
		env.Create(pod, daemon)

		assert.Equal(t, due, len(env.disrupted(env.wrap(consolidation()))) == 1, age)
	}
}

func TestAWellUsedNodeIsHeldWithoutAnEvent(t *testing.T) {
	for request, events := range map[string]int{"cpu=100m": 1, "cpu=1": 0} {
		env := newEnvironment(t)
		env.AddNode("a", coretest.SmallPlan, 0)
		env.Create(testenv.Replica("web", "a", request))

		assert.Empty(t, env.disrupted(env.wrap(consolidation())))
		assert.Len(t, env.Recorder.Messages("HeldForPaidTime"), events, request)
	}
}

func TestAReplacementThatWouldEndInTheNextHourIsDropped(t *testing.T) {
	for age, replaced := range map[time.Duration]bool{55 * time.Minute: true, 57 * time.Minute: false} {
		env := newEnvironment(t)
		env.AddNode("a", coretest.SmallPlan, age)
		env.Create(testenv.Replica("web", "a", "cpu=100m"))
		method := consolidation()
		method.replaces = true

		assert.Equal(t, replaced, len(env.disrupted(env.wrap(method))) == 1, age)
	}
}
