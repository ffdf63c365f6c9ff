package cloudprovider_test

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestCreateReturnsEverythingThatCoreNeedsForScheduling(t *testing.T) {
	env := newEnvironment(t, nil, in(v1alpha2.LabelGPUModel, "NVIDIA-H100-80GB-HBM3"))
	env.editClass(func(c *v1alpha2.UpCloudNodeClass) {
		c.Spec.Labels = map[string]v1alpha2.LabelValue{"team": "ai"}
	})

	created, err := env.Create(t.Context(), env.claim())

	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"node.kubernetes.io/instance-type": "GPU-SPOT-12xCPU-240GB-1xH100", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
		"topology.kubernetes.io/zone": "fi-hel2", "topology.kubernetes.io/region": "fi-hel2", "karpenter.sh/capacity-type": "spot",
		"karpenter.k8s.upcloud/instance-family": "GPU", "karpenter.k8s.upcloud/instance-cpu": "12", "karpenter.k8s.upcloud/instance-memory": "245760",
		"karpenter.k8s.upcloud/instance-storage-size": "0", "karpenter.k8s.upcloud/instance-gpu-count": "1",
		"karpenter.k8s.upcloud/instance-gpu-model": "NVIDIA-H100-80GB-HBM3", "karpenter.sh/nodepool": "default", "team": "ai",
		"karpenter.k8s.upcloud/instance-value": "best",
	}, created.Labels)
	assert.Equal(t, env.instanceTypes()[planOf(created)].Allocatable(), created.Status.Allocatable)
	assert.Equal(t, upcloudtest.TemplateID, created.Status.ImageID)
	assert.Equal(t, "180.6612", created.Annotations[v1alpha2.AnnotationCentsPerHour])
	assert.Equal(t, env.cloud.Servers()[0].Created.Add(time.Hour).UTC().Format(time.RFC3339), created.Annotations[v1alpha2.AnnotationPaidUntil])
}

func TestASpotRequirementFromConsolidationDoesNotFailACPUReplacement(t *testing.T) {
	env := newEnvironment(t, nil)
	claim := env.claim(in(corev1.LabelInstanceTypeStable, "PREMIUM-2xCPU-4GB", "STARTER-2xCPU-4GB"), in(karpv1.CapacityTypeLabelKey, "spot"))
	assert.Equal(t, "STARTER-2xCPU-4GB", planOf(env.launch(claim)))
}

func TestSoldOutSpotFallsBackOnlyIfTheNodePoolAllowsIt(t *testing.T) {
	both := in(corev1.LabelInstanceTypeStable, "GPU-8xCPU-64GB-1xL4", "GPU-SPOT-8xCPU-64GB-1xL4")
	env := newEnvironment(t, nil, both)
	env.cloud.SetSoldOut("GPU-SPOT-8xCPU-64GB-1xL4", true)
	assert.Equal(t, "on-demand", env.launch(env.claim()).Labels[karpv1.CapacityTypeLabelKey])

	env = newEnvironment(t, nil, both, in(karpv1.CapacityTypeLabelKey, "spot"))
	env.cloud.SetSoldOut("GPU-SPOT-8xCPU-64GB-1xL4", true)
	_, err := env.Create(t.Context(), env.claim())
	assert.True(t, cloudprovider.IsInsufficientCapacityError(err))
	assert.False(t, env.instanceTypes()["GPU-SPOT-8xCPU-64GB-1xL4"].Offerings[0].Available, "or core would ask for it again at once")
}

func TestThePreferredPlanNeverOverridesThePlansOfANodeClaim(t *testing.T) {
	env := newEnvironment(t, nil)
	env.editClass(func(c *v1alpha2.UpCloudNodeClass) { c.Spec.Plan = "PREMIUM-2xCPU-4GB" })

	assert.Equal(t, "PREMIUM-2xCPU-4GB", planOf(env.launch(env.claim())))
	assert.Equal(t, "STARTER-2xCPU-4GB", planOf(env.launch(env.claim(in(corev1.LabelInstanceTypeStable, "PREMIUM-2xCPU-4GB", "STARTER-2xCPU-4GB")))))
	assert.Contains(t, env.recorder.Messages("PlanChosen")[0], "preferred plan")
}

func TestAStaticNodePoolGetsThePreferredPlanEvenIfDiscontinued(t *testing.T) {
	env := newEnvironment(t, nil)
	env.pool.Spec.Replicas = new(int64(1))
	require.NoError(t, env.kube.Update(t.Context(), env.pool))
	env.editClass(func(c *v1alpha2.UpCloudNodeClass) { c.Spec.Plan = "2xCPU-4GB" })

	assert.Equal(t, "2xCPU-4GB", planOf(env.launch(env.claim())))
}

func TestAStandaloneNodeClaimGetsAGPUOnlyIfItRequestsOne(t *testing.T) {
	env := newEnvironment(t, nil)
	claim := env.claim()
	claim.Labels = nil
	claim.Spec.Resources.Requests = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("2")}
	assert.Equal(t, "GPU-12xCPU-128GB-2xL4", planOf(env.launch(claim)))
}

func TestARejectedCreateRequestPausesTheNodeClassAndKeepsNoNodeClaim(t *testing.T) {
	env := newEnvironment(t, nil)
	env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 402, Code: "INSUFFICIENT_CREDITS"})

	for range 2 {
		_, err := env.Create(t.Context(), env.claim())
		assert.True(t, cloudprovider.IsNodeClassNotReadyError(err), "got %v", err)
	}
	assert.Len(t, env.cloud.Calls("createServer"), 1)
}

func TestAnUnknownOutcomeKeepsTheNodeClaim(t *testing.T) {
	env := newEnvironment(t, nil)
	env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Status: 500, Code: "GENERAL_FAILURE"})
	claim := env.claim()

	for _, reason := range []string{"Outage", "AwaitingEarlierOrder"} {
		_, err := env.Create(t.Context(), claim)
		kept, ok := errors.AsType[*cloudprovider.CreateError](err)
		require.True(t, ok, "got %v", err)
		assert.Equal(t, reason, kept.ConditionReason)
	}
}

func TestTheCheapestAllowedPlanThatFitsIsLaunched(t *testing.T) {
	t.Run("sample", func(t *testing.T) { checkCheapest(t, upcloudtest.SampleCatalog()) })
	t.Run("all plans", func(t *testing.T) {
		plans, err := upcloudtest.LoadCatalog(testenv.Recorded(t, "catalog.json"))
		require.NoError(t, err)
		checkCheapest(t, plans)
	})
}

// demand is one random case. Its methods restate the rules from the raw catalog, independently of the provider's code.
type demand struct {
	families          []string
	minCores, diskGB  int
	onDemand, private bool
	requests          corev1.ResourceList
	soldOut           []string
}

func drawDemand(t *rapid.T, plans []upcloudtest.Plan) demand {
	small := func(label string, most int64) int64 { return most >> rapid.IntRange(0, 8).Draw(t, label) }
	d := demand{
		families: rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"CLOUDNATIVE", "STARTER", "PREMIUM", "GPU"}), 1, 4, rapid.ID).Draw(t, "families"),
		minCores: rapid.IntRange(0, 9).Draw(t, "cores"), diskGB: rapid.IntRange(10, 300).Draw(t, "disk"),
		onDemand: rapid.Bool().Draw(t, "on demand"), private: rapid.Bool().Draw(t, "private"),
		requests: corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(small("cpu", 63_000), resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(small("memory", 450<<30), resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(small("storage", 100<<30), resource.BinarySI),
		},
	}
	for _, p := range rapid.SliceOfN(rapid.SampledFrom(plans), 0, 3).Draw(t, "sold out") {
		d.soldOut = append(d.soldOut, p.Name)
	}
	return d
}

func (d demand) allows(p upcloudtest.Plan) bool {
	family, _, _ := strings.Cut(p.Name, "-")
	return slices.Contains(d.families, family) && p.Cores > d.minCores && p.MemoryMiB >= 2048 &&
		!slices.Contains(d.soldOut, p.Name) && (!d.onDemand || !strings.Contains(p.Name, "SPOT"))
}

func (d demand) fits(allocatable corev1.ResourceList) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(d.requests)), func(name corev1.ResourceName) bool {
		return new(d.requests[name]).Cmp(allocatable[name]) > 0
	})
}

func (d demand) cents(p upcloudtest.Plan, prices map[string]upcloudtest.Price) float64 {
	price := func(key string) float64 {
		cents, _ := prices[key].Cents.Float64()
		return cents
	}
	total := price("server_plan_" + p.Name)
	if p.DiskGB == 0 {
		total += float64(d.diskGB) * price("storage_standard")
		if !d.private {
			total += price("ipv4_address")
		}
	}
	return total
}

func checkCheapest(t *testing.T, plans *upcloudtest.Catalog) {
	t.Helper()
	launches := 0
	property.Check(t, func(rt *rapid.T) {
		d := drawDemand(rt, plans.Plans)
		requirements := []requirement{in(v1alpha2.LabelFamily, d.families...), is(v1alpha2.LabelCPU, "Gt", strconv.Itoa(d.minCores))}
		if d.onDemand {
			requirements = append(requirements, in(karpv1.CapacityTypeLabelKey, "on-demand"))
		}
		var cheapest []float64
		var created *karpv1.NodeClaim
		var err error
		var bill float64
		synctest.Test(t, func(t *testing.T) {
			env := newEnvironment(t, plans, requirements...)
			env.editClass(func(c *v1alpha2.UpCloudNodeClass) {
				c.Spec.Storage = &v1alpha2.Storage{Size: new(int32(d.diskGB))} //nolint:gosec // At most 300.
				c.Spec.PublicNetworkAccess = new(!d.private)
			})
			instanceTypes := env.instanceTypes()
			for _, p := range plans.Plans {
				env.cloud.SetSoldOut(p.Name, slices.Contains(d.soldOut, p.Name))
				if d.allows(p) && d.fits(instanceTypes[p.Name].Allocatable()) {
					cheapest = append(cheapest, d.cents(p, plans.Prices))
				}
			}
			claim := env.claim()
			claim.Spec.Resources.Requests = d.requests
			created, err = env.Create(t.Context(), claim)
			bill = env.cloud.Bill().CentsPerHour
		})

		if len(cheapest) == 0 {
			require.True(rt, cloudprovider.IsInsufficientCapacityError(err), "got %v", err)
			return
		}
		require.NoError(rt, err)
		launches++
		assert.True(rt, d.fits(created.Status.Allocatable))
		assert.True(rt, slices.ContainsFunc(plans.Plans, func(p upcloudtest.Plan) bool { return p.Name == planOf(created) && d.allows(p) }))
		assert.InDelta(rt, slices.Min(cheapest), bill, 1e-9)
	})
	assert.Greater(t, launches, 30, "the cases must not all be impossible")
}
