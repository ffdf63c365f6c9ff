package disruption_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// withFullQuota holds two empty nodes that use all 6 cores, and has a pod that core cannot schedule.
func withFullQuota(t *testing.T, request string) *environment {
	t.Helper()
	env := newEnvironment(t)
	env.AddNode("cheap", "STARTER-2xCPU-2GB", 0)
	env.AddNode("expensive", "CLOUDNATIVE-4xCPU-8GB", 0)
	env.SetLimit("cores", 6)
	env.Create(testenv.PendingPod("web", request))
	require.Len(t, env.Schedule().PodErrors, 1)
	return env
}

func TestOnlyTheHeldNodesWhoseQuotaAPendingPodNeedsAreReleased(t *testing.T) {
	for request, released := range map[string][]string{
		"memory=12Gi": {"cheap"},
		"memory=20Gi": {"expensive"},
		"cpu=40":      nil,
	} {
		env := withFullQuota(t, request)

		assert.Equal(t, released, env.disrupted(env.wrap(emptiness())), request)
		assert.Len(t, env.Recorder.Messages("HeldForPaidTime"), 2-len(released), request)
	}
}

func TestAHeldNodeIsReleasedForItsShareOfTheNodePoolsLimits(t *testing.T) {
	env := newEnvironment(t)
	env.Pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("4")}
	env.Update(env.Pool)
	env.AddNode("a", coretest.SmallPlan, 0)
	env.Create(testenv.PendingPod("web", "cpu=3"))
	require.Len(t, env.Schedule().PodErrors, 1)

	assert.Equal(t, []string{"a"}, env.disrupted(env.wrap(emptiness())))
}

func TestAFailedSearchIsLoggedAndReleasesNothing(t *testing.T) {
	env := withFullQuota(t, "memory=12Gi")
	// The first list is that of the candidates.
	lists := 0
	env.BeforeList = func(_ context.Context, list client.ObjectList) error {
		if _, isPDBs := list.(*policyv1.PodDisruptionBudgetList); isPDBs {
			lists++
		}
		if lists > 1 {
			return io.ErrUnexpectedEOF
		}
		return nil
	}

	assert.Empty(t, env.disrupted(env.wrap(emptiness())))
	assert.Contains(t, env.Logs.String(), "unexpected EOF")
}

func TestAHeldNodeIsReleasedForItsPlaceUnderTheNodeCap(t *testing.T) {
	env := newEnvironment(t)
	env.Cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.ControlPlanePlan = "dev-md" })
	require.NoError(t, env.Catalog.Refresh(env.Context))
	env.AddNode("a", coretest.SmallPlan, 0)
	for i := 1; i < env.Catalog.Snapshot().Cluster.Value.MaxNodes; i++ {
		env.Create(testenv.Node(fmt.Sprint("node-group-", i), corev1.ConditionTrue))
	}
	pod := testenv.PendingPod("web", "cpu=3")
	env.Create(pod)
	env.Cluster.MarkPodSchedulingDecisions(env.Context, map[*corev1.Pod]error{pod: assert.AnError}, nil, nil)

	assert.Equal(t, []string{"a"}, env.disrupted(env.wrap(emptiness())))
}

// countSimulations counts by the PodDisruptionBudgets, which core lists once for the candidates and once for each simulation.
func (env *environment) countSimulations(method coredisruption.Method) int {
	lists := 0
	env.BeforeList = func(_ context.Context, list client.ObjectList) error {
		if _, isPDBs := list.(*policyv1.PodDisruptionBudgetList); isPDBs {
			lists++
		}
		return nil
	}
	env.Disrupt(method)
	return lists - 1
}

func TestAPodThatNoRemovalCouldHelpCausesNoSimulation(t *testing.T) {
	env := newEnvironment(t)
	env.AddNode("a", coretest.SmallPlan, 0)
	typo := testenv.PendingPod("typo", "cpu=1")
	typo.Spec.NodeSelector = map[string]string{"taem": "web"}
	env.Create(typo, testenv.PendingPod("huge", "cpu=900"))
	require.Len(t, env.Schedule().PodErrors, 2)

	assert.Zero(t, env.countSimulations(env.wrap(emptiness())))
}

func TestTheSearchIsRepeatedOnlyAfterAChangeOrAWhile(t *testing.T) {
	env := withFullQuota(t, "cpu=40")
	method := env.wrap(emptiness())
	require.Positive(t, env.countSimulations(method))

	assert.Zero(t, env.countSimulations(method))
	env.Clock.Step(time.Minute)
	assert.Positive(t, env.countSimulations(method))
	env.Create(testenv.PendingPod("other", "memory=12Gi"))
	env.Schedule()
	assert.Equal(t, []string{"cheap"}, env.disrupted(method))
}
