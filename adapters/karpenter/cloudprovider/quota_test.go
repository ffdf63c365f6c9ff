package cloudprovider_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

const fourCores = "CLOUDNATIVE-4xCPU-8GB"

func (env *environment) limit(name string, amount int) {
	env.cloud.SetLimit(name, amount)
	require.NoError(env.t, env.config.Catalog.Refresh(env.t.Context()))
}

func (env *environment) offers(plan string) bool {
	return env.instanceTypes()[plan].Offerings[0].Available
}

func (env *environment) create(plan string) error {
	_, err := env.Create(env.t.Context(), env.claim(in(corev1.LabelInstanceTypeStable, plan)))
	return err
}

func TestConcurrentLaunchesNeverExceedTheQuota(t *testing.T) {
	env := newEnvironment(t, nil)
	env.limit("cores", 13)
	var launches sync.WaitGroup
	var refused atomic.Int32
	for range 10 {
		claim := env.claim(in(corev1.LabelInstanceTypeStable, fourCores))
		launches.Go(func() {
			if _, err := env.Create(t.Context(), claim); cloudprovider.IsInsufficientCapacityError(err) {
				assert.ErrorContains(t, err, "needs 4 cores; 12 of 13 are in use")
				refused.Add(1)
			}
		})
	}
	launches.Wait()

	assert.EqualValues(t, 7, refused.Load())
	assert.Len(t, env.cloud.Calls("createServer"), 3)
	assert.Equal(t, []bool{true, false}, []bool{env.offers("STARTER-1xCPU-2GB"), env.offers("STARTER-2xCPU-2GB")})

	env.limit("cores", 16)
	assert.True(t, env.offers(fourCores), "a launch must not count twice once UpCloud counts it")
}

func TestAtQuotaARunningNodeKeepsItsPriceAndDoesNotDrift(t *testing.T) {
	for limit, amount := range map[string]int{
		"cores": 4, "memory": 8192, "public_ipv4": 1, "storage_standard": 30, "storage_total": 30, "cloud_server_cloudnative_4xcpu_8gb_plans": 1,
	} {
		env := newEnvironment(t, nil)
		claim := env.launch(env.claim(in(corev1.LabelInstanceTypeStable, fourCores)))
		price := env.instanceTypes()[fourCores].Offerings[0].Price

		env.limit(limit, amount)

		require.ErrorContains(t, env.create(fourCores), " "+limit+"; ")
		assert.False(t, env.offers(fourCores), limit)
		assert.InDelta(t, price, env.instanceTypes()[fourCores].Offerings[0].Price, 0)
		drifted, err := env.GetDriftStatus(t.Context(), claim)
		require.NoError(t, err)
		assert.Empty(t, drifted.Reason)
		assert.Empty(t, env.cloud.Ledger(upcloudtest.CreateRefused))
	}
}

func TestAnUnansweredCreateRequestKeepsItsQuotaReserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t, nil)
		env.limit("cores", 4)
		env.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Drop: true, Times: 1})
		require.Error(t, env.create(fourCores))

		env.limit("cores", 4)
		assert.False(t, env.offers(fourCores))
		time.Sleep(2 * time.Minute)
		env.limit("cores", 4)
		assert.True(t, env.offers(fourCores))
	})
}

func TestALimitThatCannotBeReadIsInferredFromOneRejection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t, nil)
		env.cloud.Inject(upcloudtest.Fault{Operation: "getAccount", Status: http.StatusForbidden, Code: "FORBIDDEN"})
		env.limit("cores", 3)

		require.Error(t, env.create(fourCores))
		require.ErrorContains(t, env.create("PREMIUM-8xCPU-32GB"), "at most 3 are free")
		require.NoError(t, env.create("STARTER-2xCPU-4GB"))
		assert.False(t, env.offers("STARTER-2xCPU-4GB"))
		assert.Len(t, env.cloud.Ledger(upcloudtest.CreateRefused), 1)

		env.limit("cores", 100)
		time.Sleep(time.Minute)
		assert.NoError(t, env.create(fourCores))
	})
}

func TestAStaleQuotaReadingStopsBlockingLaunches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t, nil)
		env.limit("cores", 3)
		env.cloud.Inject(upcloudtest.Fault{Operation: "getResourceUsage", Body: "<html>"})
		for _, offered := range []bool{false, true} {
			time.Sleep(3 * time.Minute)
			require.Error(t, env.config.Catalog.Refresh(t.Context()))
			assert.Equal(t, offered, env.offers(fourCores))
		}
	})
}

func TestARaisedLimitClearsAnEarlierRejection(t *testing.T) {
	env := newEnvironment(t, nil)
	env.limit("cores", 4)
	env.cloud.AddServer("made meanwhile", nil)
	require.ErrorContains(t, env.create(fourCores), "SERVER_CORE_LIMIT_REACHED")

	env.limit("cores", 8)

	assert.True(t, env.offers(fourCores))
}

func TestASoldOutGPUIsKnownBeforeAnyCreateRequest(t *testing.T) {
	const gpu = "GPU-8xCPU-64GB-1xL4"
	env := newEnvironment(t, nil, in(v1alpha2.LabelFamily, "GPU"))
	env.cloud.SetSoldOut(gpu, true)
	env.limit("gpus", 1)

	require.ErrorContains(t, env.create(gpu), "sold out")
	assert.Empty(t, env.cloud.Calls("createServer"))
	assert.Equal(t, []bool{true, false}, []bool{env.offers("GPU-SPOT-8xCPU-64GB-1xL4"), env.offers("GPU-12xCPU-128GB-2xL4")})
}

func TestASoldOutPlanIsRetriedWithBackOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spot = "GPU-SPOT-8xCPU-64GB-1xL4"
		env := newEnvironment(t, nil, in(v1alpha2.LabelFamily, "GPU"))
		env.cloud.SetSoldOut(spot, true)
		for range 30 * 6 {
			require.Error(t, env.create(spot))
			time.Sleep(10 * time.Second)
		}
		assert.Len(t, env.cloud.Calls("createServer"), 4)

		env.cloud.SetSoldOut(spot, false)
		time.Sleep(15 * time.Minute)
		assert.NoError(t, env.create(spot))
	})
}

func TestValueIsComparedAmongThePlansThatANodePoolAllows(t *testing.T) {
	best := in(v1alpha2.LabelValueForMoney, v1alpha2.ValueBest)
	for plan, requirements := range map[string][]requirement{
		"STARTER-1xCPU-2GB": {best},
		"PREMIUM-1xCPU-2GB": {best, is(v1alpha2.LabelFamily, corev1.NodeSelectorOpNotIn, "STARTER")},
	} {
		env := newEnvironment(t, nil, requirements...)

		claim := env.launch(env.claim())

		assert.Equal(t, []string{plan, "best"}, []string{planOf(claim), claim.Labels[v1alpha2.LabelValueForMoney]})
		assert.Equal(t, "other", env.instanceTypes()["CLOUDNATIVE-80xCPU-512GB"].Requirements.Get(v1alpha2.LabelValueForMoney).Any())
	}
}
