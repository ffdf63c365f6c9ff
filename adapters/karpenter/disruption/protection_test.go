package disruption_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestEveryMethodSharesTheRulesOfProtection(t *testing.T) {
	for name, each := range map[string]struct {
		method *fakeMethod
		ttl    time.Duration
		object client.Object
	}{
		"emptiness":          {emptiness(), 0, testenv.LocalVolume("a")},
		"the lifetime timer": {emptiness(), time.Minute, testenv.LocalVolume("a")},
		"repair":             {repairMethod(), 0, testenv.LocalVolume("a")},
		"consolidation":      {consolidation(), 0, testenv.JobPod("build", "a")},
		"drift":              {drift(), 0, testenv.RunningPod("bare", "a")},
	} {
		env := newEnvironment(t)
		env.config.TTL = each.ttl
		env.AddNode("a", coretest.SmallPlan, 58*time.Minute)
		env.Create(each.object)

		assert.Empty(t, env.disrupted(env.wrap(each.method)), name)
		assert.Len(t, env.Recorder.Messages("DisruptionBlocked"), 1, name)

		env.Pool.Annotations = map[string]string{v1alpha2.AnnotationProtectWorkloads: "false"}
		env.Update(env.Pool)
		assert.Equal(t, []string{"a"}, env.disrupted(env.wrap(each.method)), name)
	}
}

func TestNodesThatTogetherHoldAWorkloadsLastPodsDoNotLeaveTogether(t *testing.T) {
	env := newRebalancingEnvironment(t)
	env.AddOversizedNode("second", 54*time.Minute)
	for _, node := range []string{"large", "second"} {
		pod := testenv.ReadyPod("db-"+node, node, env.Clock.Now().Add(-time.Hour))
		pod.OwnerReferences = testenv.OwnedBy("StatefulSet", "db")
		env.Create(pod)
	}

	assert.Empty(t, env.disrupted(env.wrap(consolidation())))
	assert.Len(t, env.disrupted(env.method()), 1)
}

func TestANodeWhosePodsNeedSuccessorsIsDueEarlier(t *testing.T) {
	for startup, due := range map[time.Duration]bool{0: false, 3 * time.Minute: true} {
		env := newEnvironment(t)
		env.AddNode("a", coretest.SmallPlan, 50*time.Minute)
		solo := testenv.NewDeployment("solo", "a")
		solo.Pods[0].Status.Conditions[0].LastTransitionTime.Time = solo.Pods[0].CreationTimestamp.Add(startup)
		env.Create(solo.Objects()...)

		assert.Equal(t, due, len(env.disrupted(env.wrap(consolidation()))) == 1, startup)
	}
}

func TestNoCommandStartsIfAPodCannotBeReleased(t *testing.T) {
	env := newEnvironment(t)
	env.AddNode("a", coretest.SmallPlan, 0)
	env.Create(testenv.NewDeployment("solo", "a").Objects()...)
	env.config.Client = interceptor.NewClient(env.Client, interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return apierrors.NewForbidden(corev1.Resource("pods"), "solo", errors.New("a policy denies it"))
		},
	})

	assert.Empty(t, env.disrupted(env.wrap(drift())))
	assert.Contains(t, env.Recorder.Messages("CannotStartSuccessors")[0], "a policy denies it")
}

// addExpiringNode has one pod that a PodDisruptionBudget blocks, and expires after ten hours.
func (env *environment) addExpiringNode(age time.Duration, grace *metav1.Duration) {
	claim := env.AddNode("a", coretest.SmallPlan, age)
	claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("10h")
	claim.Spec.TerminationGracePeriod = grace
	claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "NodeExpiring", "")
	env.Update(claim)
	env.AddReplicas("db", "a", 1, "cpu=1")
	env.BlockEvictions("db")
}

func TestANodeThatOnlyAPDBBlocksIsReplacedAtItsExpireAfter(t *testing.T) {
	for name, each := range map[string]struct {
		age      time.Duration
		other    client.Object
		replaced bool
	}{
		"ahead of it": {age: 9 * time.Hour},
		"at it":       {age: 10 * time.Hour, replaced: true},
		"with a Job":  {age: 10 * time.Hour, other: testenv.JobPod("build", "a")},
	} {
		env := newEnvironment(t)
		env.addExpiringNode(each.age, nil)
		if each.other != nil {
			env.Create(each.other)
		}

		commands := env.Disrupt(env.coreMethod("expiry"))

		assert.Equal(t, each.replaced, len(commands) == 1 && len(commands[0].Replacements) == 1, name)
	}
}

func TestATerminationGracePeriodForcesNothingAheadOfExpireAfter(t *testing.T) {
	for age, replaced := range map[time.Duration]bool{9 * time.Hour: false, 10 * time.Hour: true} {
		env := newEnvironment(t)
		env.addExpiringNode(age, &metav1.Duration{Duration: time.Minute})

		assert.Equal(t, replaced, len(env.disrupted(env.coreDrift())) == 1, age)
	}
}

func TestDriftPutsPodsOnAnotherDriftedNodeOnlyIfNoNodeCanBeLaunched(t *testing.T) {
	for cores, replacements := range map[int]int{100: 1, 4: 0} {
		env := newEnvironment(t)
		for _, name := range []string{"a", "b"} {
			claim := env.AddNode(name, coretest.SmallPlan, 0)
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted)
			claim.Annotations[v1alpha2.AnnotationNoRoomFor] = "logs/agent@1"
			env.Update(claim)
			env.AddReplicas("web", name, 1, "cpu=100m")
		}
		env.SetLimit("cores", cores)

		commands := env.Disrupt(env.coreDrift())

		require.Len(t, commands, 1)
		require.Len(t, commands[0].Replacements, replacements)
		for _, replacement := range commands[0].Replacements {
			assert.Equal(t, "logs/agent@1", replacement.Annotations[v1alpha2.AnnotationRoomFor])
		}
	}
}

func TestAReplacementOpensBeforeTheDrainWhileADriftedNodeHasRoomForItsPods(t *testing.T) {
	env := newEnvironment(t)
	for _, name := range []string{"a", "b"} {
		env.Drift(env.AddNode(name, coretest.SmallPlan, 0))
		env.AddReplicas("web", name, 1, "cpu=100m")
		env.AddReplicas("api", name, 1, "cpu=200m")
	}

	commands := env.Disrupt(env.coreDrift())

	require.Len(t, commands, 1)
	require.Len(t, commands[0].Replacements, 1)
	assert.Equal(t, "near-limits", commands[0].Replacements[0].Annotations[v1alpha2.AnnotationReservationHold])
}
