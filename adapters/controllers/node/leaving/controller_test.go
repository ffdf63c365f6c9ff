package leaving_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/leaving"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// admissionOf checks the nodes once, and returns which pods node "a" then takes.
func admissionOf(t *testing.T, env *coretest.Environment) protection.Admission {
	t.Helper()
	controller := leaving.NewController(env.Clock, env.Client, env.Stack, env.Snapshots, env.CircuitBreaker(), billing.Hold(billing.Hour))
	_, err := controller.Reconcile(env.Context)
	require.NoError(t, err)
	switch node := nodeOf(t, env); {
	case node.Spec.Unschedulable:
		return protection.NoPod
	case kube.HasTaint(node, kube.LeavingTaint):
		return protection.LastResort
	}
	return protection.AnyPod
}

func nodeOf(t *testing.T, env *coretest.Environment) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "a"}, node))
	return node
}

func TestAnEmptyNodeIsALastResortNearTheEndOfItsHourUntilItGetsAPod(t *testing.T) {
	env := coretest.New(t)
	env.AddNode("a", coretest.SmallPlan, 45*time.Minute)
	assert.Equal(t, protection.AnyPod, admissionOf(t, env))

	env.Clock.Step(5 * time.Minute)
	assert.Equal(t, protection.LastResort, admissionOf(t, env))

	env.Create(testenv.Replica("web", "a"))
	assert.Equal(t, protection.AnyPod, admissionOf(t, env))
}

func TestWhichPodsADriftedNodeWithAJobTakes(t *testing.T) {
	type environment = *coretest.Environment
	pending := func(request string) func(environment) {
		return func(env environment) {
			pod := testenv.PendingPod("waiting", request)
			env.Create(pod)
			env.Cluster.MarkPodSchedulingDecisions(env.Context, map[*corev1.Pod]error{pod: assert.AnError}, nil, nil)
		}
	}
	for name, each := range map[string]struct {
		change func(environment)
		want   protection.Admission
	}{
		"the Job ends": {func(env environment) {
			require.NoError(t, env.Client.Delete(env.Context, testenv.JobPod("build", "a")))
		}, protection.NoPod},
		"a day passes":              {func(env environment) { env.Clock.Step(24 * time.Hour) }, protection.LastResort},
		"a pod gets no other node":  {pending("cpu=1"), protection.LastResort},
		"a pod would not fit there": {pending("cpu=3"), protection.NoPod},
		"the token is refused":      {func(env environment) { env.RefusesToken = true }, protection.AnyPod},
		"a budget closes": {func(env environment) {
			env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0"}}
			env.Update(env.Pool)
		}, protection.AnyPod},
		"the NodePool opts out": {func(env environment) {
			env.Pool.Annotations = map[string]string{v1alpha2.AnnotationProtectWorkloads: "false"}
			env.Update(env.Pool)
		}, protection.AnyPod},
	} {
		env := coretest.New(t)
		env.Drift(env.AddNode("a", coretest.SmallPlan, 0))
		require.Equal(t, protection.LastResort, admissionOf(t, env))
		env.Clock.Step(48 * time.Hour) // As when a budget is closed for that long.
		env.Create(testenv.JobPod("build", "a"))
		require.Equal(t, protection.NoPod, admissionOf(t, env))

		each.change(env)

		assert.Equal(t, each.want, admissionOf(t, env), name)
	}
}

func TestAnOperatorsCordonIsNeverLifted(t *testing.T) {
	env := coretest.New(t)
	env.Drift(env.AddNode("a", coretest.SmallPlan, 0))
	env.Create(testenv.JobPod("build", "a"))
	node := nodeOf(t, env)
	node.Spec.Unschedulable = true
	env.Update(node)
	admissionOf(t, env)

	env.Clock.Step(24 * time.Hour)

	assert.Equal(t, protection.NoPod, admissionOf(t, env))
}
