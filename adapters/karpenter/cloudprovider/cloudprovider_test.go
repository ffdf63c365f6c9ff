package cloudprovider_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	claimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
)

func TestGPUPlansAreOfferedOnlyToANodePoolThatRequestsThem(t *testing.T) {
	for name, c := range map[string]struct {
		requirement requirement
		gpuPlans    int
	}{
		"spot allowed":        {in(karpv1.CapacityTypeLabelKey, "spot", "on-demand"), 0},
		"many cores":          {is(v1alpha2.LabelCPU, "Gt", "7"), 0},
		"a family ruled out":  {is(v1alpha2.LabelFamily, "NotIn", "STARTER"), 0},
		"a model ruled out":   {is(v1alpha2.LabelGPUModel, "NotIn", "NVIDIA-L4"), 0},
		"GPUs ruled out":      {is(v1alpha2.LabelGPUCount, "DoesNotExist"), 0},
		"a plan by name":      {in(corev1.LabelInstanceTypeStable, "GPU-8xCPU-64GB-1xL4"), 1},
		"the family":          {in(v1alpha2.LabelFamily, "GPU", "STARTER"), 7},
		"a model":             {in(v1alpha2.LabelGPUModel, "NVIDIA-L4"), 7},
		"a count":             {is(v1alpha2.LabelGPUCount, "Gte", "1"), 7},
		"spot alone":          {in(karpv1.CapacityTypeLabelKey, "spot"), 7},
		"on-demand ruled out": {is(karpv1.CapacityTypeLabelKey, "NotIn", "on-demand"), 7},
	} {
		offered := slices.Collect(maps.Keys(newEnvironment(t, nil, c.requirement).instanceTypes()))
		assert.Len(t, slices.DeleteFunc(offered, func(name string) bool { return !strings.HasPrefix(name, "GPU-") }), c.gpuPlans, name)
	}
}

func TestEveryInstanceTypeMeetsCoresContract(t *testing.T) {
	env := newEnvironment(t, nil, in(v1alpha2.LabelFamily, "GPU"))
	for name, it := range env.instanceTypes() {
		for key := range karpv1.WellKnownLabels {
			assert.Equal(t, key != karpv1.NodePoolLabelKey && key != v1alpha2.LabelNodeClass, it.Requirements.Has(key), "%s of %s", key, name)
		}
		price, found := it.OfferingPrice("fi-hel2", map[bool]string{true: "spot", false: "on-demand"}[strings.HasPrefix(name, "GPU-SPOT-")])
		assert.True(t, found && price > 0, name)
		assert.Equal(t, 14, it.VolumeAttachmentLimits["storage.csi.upcloud.com"])
	}
	assert.InDelta(t, 0.030673, env.instanceTypes()["CLOUDNATIVE-2xCPU-4GB"].Offerings[0].Price, 1e-12)
	assert.NotContains(t, env.instanceTypes(), "STARTER-1xCPU-1GB")
	assert.NotContains(t, env.instanceTypes(), "2xCPU-4GB")
}

func TestAPlanOfANewFamilyWorksWithNoRelease(t *testing.T) {
	plans := upcloudtest.SampleCatalog()
	plans.Plans = append(plans.Plans, upcloudtest.Plan{Name: "QUANTUM-3xCPU-5GB", Family: "quantum_leap", Current: "yes", Cores: 3, MemoryMiB: 5120})
	plans.Prices["server_plan_QUANTUM-3xCPU-5GB"] = upcloudtest.Price{Amount: 1, Cents: "9"}
	env := newEnvironment(t, plans, in(v1alpha2.LabelFamily, "QUANTUMLEAP"))

	assert.Equal(t, "QUANTUM-3xCPU-5GB", planOf(env.launch(env.claim())))
}

func TestAPlanThatIsNoLongerSoldReplacesNoNode(t *testing.T) {
	const name = "CLOUDNATIVE-2xCPU-4GB"
	index := func(c *upcloudtest.Catalog) int {
		return slices.IndexFunc(c.Plans, func(p upcloudtest.Plan) bool { return p.Name == name })
	}
	for change, edit := range map[string]func(*upcloudtest.Catalog){
		"discontinued": func(c *upcloudtest.Catalog) { c.Plans[index(c)].Current = "no" },
		"unpriced":     func(c *upcloudtest.Catalog) { delete(c.Prices, "server_plan_"+name) },
		"removed": func(c *upcloudtest.Catalog) {
			c.Plans = slices.Delete(c.Plans, index(c), index(c)+1)
			delete(c.Prices, "server_plan_"+name)
		},
	} {
		// Core checks only NodeClaims over an hour old. Its controller starts a goroutine that never ends, and so cannot run under synctest.
		var env *environment
		var claim *karpv1.NodeClaim
		synctest.Test(t, func(t *testing.T) {
			env = newEnvironment(t, nil)
			claim = env.launch(env.claim(in(corev1.LabelInstanceTypeStable, name)))
			env.cloud.EditCatalog(edit)
			time.Sleep(time.Hour)
			require.NoError(t, env.config.Catalog.Refresh(t.Context()))
		})
		env.t = t
		require.Greater(t, time.Since(claim.CreationTimestamp.Time), time.Hour)
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)

		_, err := claimdisruption.NewController(clock.RealClock{}, env.kube, env.CloudProvider).Reconcile(t.Context(), claim)

		require.NoError(t, err, change)
		assert.Nil(t, claim.StatusConditions().Get(karpv1.ConditionTypeDrifted), change)
		require.Contains(t, env.instanceTypes(), name, change)
		assert.False(t, env.instanceTypes()[name].Offerings[0].Available, change)
		assert.InDelta(t, 0.030673, env.instanceTypes()[name].Offerings[0].Price, 1e-12, change)
	}
}

func TestDriftNeedsANodeClassThatIsReadyForItsLatestSpec(t *testing.T) {
	env := newEnvironment(t, nil)
	claim := env.launch(env.claim())
	reason := func() cloudprovider.DriftReason {
		drifted, err := env.GetDriftStatus(t.Context(), claim)
		require.NoError(t, err)
		return drifted.Reason
	}
	assert.Empty(t, reason())

	env.editClass(func(c *v1alpha2.UpCloudNodeClass) {
		c.Spec.Labels = map[string]v1alpha2.LabelValue{"a": "b"}
		c.Generation = 2
	})
	assert.Empty(t, reason(), "not yet checked")
	env.editClass(func(c *v1alpha2.UpCloudNodeClass) { c.StatusConditions().SetFalse(status.ConditionReady, "Bad", "") })
	assert.Empty(t, reason())
	env.editClass(func(c *v1alpha2.UpCloudNodeClass) { c.StatusConditions().SetTrue(status.ConditionReady) })
	assert.EqualValues(t, "NodeClassDrifted", reason())
	require.NoError(t, env.kube.Delete(t.Context(), env.class))
	assert.Empty(t, reason())
	assert.Contains(t, env.instanceTypes(), planOf(claim))
}

func TestDriftThatCannotBeCheckedKeepsItsLastAnswer(t *testing.T) {
	for name, preventCheck := range map[string]func(*environment){
		"the NodeClass is being checked": func(env *environment) { env.editClass(func(c *v1alpha2.UpCloudNodeClass) { c.Generation++ }) },
		"the NodeClass is paused": func(env *environment) {
			env.editClass(func(c *v1alpha2.UpCloudNodeClass) {
				c.StatusConditions().SetFalse(status.ConditionReady, "OutOfCredit", "")
			})
		},
		"a restart during an outage": func(env *environment) {
			env.config.Catalog = catalog.New("", "", nil, nil, nil, nil, nil, nil, nil)
			env.restart()
		},
	} {
		// Core has just found that a reason of its own no longer holds, so that one is not kept.
		for last, kept := range map[string]bool{"NodeClassDrifted": true, "TemplateDrifted": true, "PlanFilterDrifted": true, "NodePoolDrifted": false} {
			env := newEnvironment(t, nil)
			claim := env.launch(env.claim())
			claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, last, last)
			require.NoError(t, env.kube.Status().Update(t.Context(), claim))
			preventCheck(env)

			_, err := claimdisruption.NewController(clock.RealClock{}, env.kube, env.CloudProvider).Reconcile(t.Context(), claim)

			require.NoError(t, err)
			assert.Equal(t, kept, claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted), "%s, after %s", name, last)
		}
	}
}

func TestListGetAndDeleteSeeOnlyOurServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t, nil)
		env.cloud.AddServer("other-cluster", map[string]string{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.NetworkID})
		nodeGroup := env.cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID, "capu_cluster_name": "sandbox"})
		claim := env.launch(env.claim())

		listed, err := env.List(t.Context())
		require.NoError(t, err)
		require.Len(t, listed, 1)
		assert.Equal(t, "upcloud:////"+env.cloud.Servers()[2].UUID, listed[0].Status.ProviderID)
		_, err = env.Get(t.Context(), "upcloud:////"+nodeGroup)
		require.Error(t, err)
		assert.False(t, cloudprovider.IsNodeClaimNotFoundError(err))

		synctest.Wait()
		require.NoError(t, env.Delete(t.Context(), claim), "stopping")
		time.Sleep(5 * time.Second)
		assert.True(t, cloudprovider.IsNodeClaimNotFoundError(env.Delete(t.Context(), claim)))
		_, err = env.Get(t.Context(), claim.Status.ProviderID)
		assert.True(t, cloudprovider.IsNodeClaimNotFoundError(err))
		assert.Empty(t, env.cloud.Storages())
	})
}

func TestANodeClaimWithAnotherCloudsProviderIDCanBeRemoved(t *testing.T) {
	env := newEnvironment(t, nil)
	claim := env.claim()
	claim.Status.ProviderID = "elsewhere:///zone/i-0123"

	_, err := env.Get(t.Context(), claim.Status.ProviderID)

	assert.True(t, cloudprovider.IsNodeClaimNotFoundError(err), "%v", err)
	assert.True(t, cloudprovider.IsNodeClaimNotFoundError(env.Delete(t.Context(), claim)))
}

func TestCoreAcceptsTheRepairPolicies(t *testing.T) {
	ctx := options.ToContext(t.Context(), &options.Options{FeatureGates: options.FeatureGates{NodeRepair: true}})
	matcher, err := health.NewRepairPolicyMatcher(ctx, newEnvironment(t, nil).CloudProvider)
	require.NoError(t, err)
	assert.NotNil(t, matcher)
}
