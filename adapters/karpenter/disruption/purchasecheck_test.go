package disruption_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// driftedNode has one pod, which needs the cheapest plan with four cores.
func (env *environment) driftedNode(plan string) *karpv1.NodeClaim {
	claim := env.AddNode("a", plan, 0)
	claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "RequirementsDrifted", "")
	pod := testenv.Replica("pod-of-a", "a", "cpu=3")
	env.Create(pod)
	env.BoughtFor(claim, pod)
	return claim
}

func (env *environment) coreDrift() coredisruption.Method {
	return env.wrap(coredisruption.NewDrift(env.Client, env.Cluster, env.CoreProvisioner(), env.Provider, env.Recorder, env.Clock, nil))
}

func TestAtTheSpendLimitOnlyAReplacementThatCostsNoMoreIsLaunched(t *testing.T) {
	for family, allowed := range map[string]bool{"STARTER": true, "PREMIUM": false} {
		env := newEnvironment(t)
		old := env.driftedNode("CLOUDNATIVE-4xCPU-8GB")
		env.Pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "0.06"}
		env.Pool.Spec.Template.Spec.Requirements = append(env.Pool.Spec.Template.Spec.Requirements, testenv.In(v1alpha2.LabelFamily, family))
		env.Update(env.Pool)

		commands := env.Disrupt(env.coreDrift())

		if !allowed {
			assert.Empty(t, commands)
			assert.Len(t, env.Recorder.Messages("SpendLimitReached"), 1)
			continue
		}
		require.Len(t, commands, 1)
		replacement := commands[0].Replacements[0].ToNodeClaim()
		assert.Equal(t, old.Status.ProviderID, nodeclaim.Replaces(replacement)[0].ProviderID())
		assert.Equal(t, `{"replacements":1}`, replacement.Annotations["karpenter.k8s.upcloud/command"])
		replacement.Name = "b"
		replacement.UID = "b"
		_, err := env.Provider.Create(env.Context, replacement)
		require.NoError(t, err)
		assert.Len(t, env.Recorder.Messages("SpendLimitExceeded"), 1)
	}
}

func TestTheThirdNodeThatIsDriftedFromBirthIsNotReplaced(t *testing.T) {
	for earlier, replaced := range map[int]bool{1: true, 2: false} {
		env := newEnvironment(t)
		env.Waste(earlier)
		env.driftedNode("STARTER-4xCPU-8GB")

		assert.Equal(t, replaced, len(env.Disrupt(env.coreDrift())) == 1, earlier)
	}
}

// Core removes an abandoned replacement that has drifted, and at once replaces the old node again.
func TestAWastedNodeIsCountedBeforeItIsRemovedWithNoReplacement(t *testing.T) {
	for _, method := range []*fakeMethod{drift(), emptiness()} {
		env := newEnvironment(t)
		env.config.BillingPeriod = 0
		claim := env.AddNode("a", coretest.SmallPlan, 0)
		claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "RequirementsDrifted", "")
		pod := testenv.Replica("web", "", "cpu=500m")
		env.Create(pod)
		env.BoughtFor(claim, pod)

		assert.Equal(t, []string{"a"}, env.disrupted(env.wrap(method)), method.reason)
		assert.Len(t, env.Recorder.Messages("PurchaseWasted"), 1, method.reason)
	}
}

func TestDriftGivesAPodThatAsksForNoGPUNoSpotServer(t *testing.T) {
	env := newEnvironment(t)
	env.driftedNode("STARTER-4xCPU-8GB")
	spot := testenv.NodePool(testenv.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	spot.Name = "spot"
	spot.UID = "spot"
	spot.Spec.Weight = new(int32(10))
	env.Create(spot)

	commands := env.Disrupt(env.coreDrift())

	require.Len(t, commands, 1)
	assert.Equal(t, testenv.Name, commands[0].Replacements[0].NodePoolName)
}

func TestAWastedNodeIsNotReleasedToBuyAnotherLikeIt(t *testing.T) {
	env := withFullQuota(t, "memory=12Gi")
	for _, node := range env.Cluster.DeepCopyNodes() {
		env.Breaker.Wasted(waste.Waste{Purchase: env.BoughtFor(node.NodeClaim, testenv.PendingPod("web"))})
	}

	assert.Empty(t, env.disrupted(env.wrap(emptiness())))
}

func TestAHeldNodeIsPromisedNoTimeWhileABudgetBlocksIt(t *testing.T) {
	env := newEnvironment(t)
	env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0"}}
	env.Update(env.Pool)
	env.AddNode("a", coretest.SmallPlan, 0)

	assert.Empty(t, env.disrupted(env.wrap(emptiness())))

	assert.Contains(t, env.Recorder.Messages("HeldForPaidTime")[0], "budgets allow no removal")
}
