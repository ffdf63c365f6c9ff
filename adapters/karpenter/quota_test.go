package karpenter_test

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

func (w *world) limit(name string, amount int) {
	w.cloud.SetLimit(name, amount)
	require.NoError(w.t, w.config.Catalog.Refresh(w.t.Context()))
}

func (w *world) offers(plan string) bool { return w.instanceTypes()[plan].Offerings[0].Available }

func (w *world) create(plan string) error {
	_, err := w.Create(w.t.Context(), w.claim(in(corev1.LabelInstanceTypeStable, plan)))
	return err
}

func TestLaunchesAtOnceNeverExceedTheQuota(t *testing.T) {
	w := newWorld(t, nil)
	w.limit("cores", 13)
	var launches sync.WaitGroup
	var refused atomic.Int32
	for range 10 {
		claim := w.claim(in(corev1.LabelInstanceTypeStable, fourCores))
		launches.Go(func() {
			if _, err := w.Create(t.Context(), claim); cloudprovider.IsInsufficientCapacityError(err) {
				assert.ErrorContains(t, err, "limit on cores, which is 13 with 12 in use")
				refused.Add(1)
			}
		})
	}
	launches.Wait()

	assert.EqualValues(t, 7, refused.Load())
	assert.Len(t, w.cloud.Calls("createServer"), 3)
	assert.Equal(t, []bool{true, false}, []bool{w.offers("STARTER-1xCPU-2GB"), w.offers("STARTER-2xCPU-2GB")})

	w.limit("cores", 16)
	assert.True(t, w.offers(fourCores), "a launch must not count twice once UpCloud counts it")
}

func TestAtQuotaARunningNodeKeepsItsPriceAndDoesNotDrift(t *testing.T) {
	for limit, amount := range map[string]int{
		"cores": 4, "memory": 8192, "public_ipv4": 1, "storage_standard": 30, "storage_total": 30, "cloud_server_cloudnative_4xcpu_8gb_plans": 1,
	} {
		w := newWorld(t, nil)
		claim := w.launch(w.claim(in(corev1.LabelInstanceTypeStable, fourCores)))
		price := w.instanceTypes()[fourCores].Offerings[0].Price

		w.limit(limit, amount)

		require.ErrorContains(t, w.create(fourCores), "limit on "+limit)
		assert.False(t, w.offers(fourCores), limit)
		assert.InDelta(t, price, w.instanceTypes()[fourCores].Offerings[0].Price, 0)
		reason, err := w.IsDrifted(t.Context(), claim)
		require.NoError(t, err)
		assert.Empty(t, reason)
		assert.Empty(t, w.cloud.Ledger(upcloudtest.CreateRefused))
	}
}

func TestAnOrderWithNoAnswerKeepsItsQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil)
		w.limit("cores", 4)
		w.cloud.Inject(upcloudtest.Fault{Operation: "createServer", Drop: true, Times: 1})
		require.Error(t, w.create(fourCores))

		w.limit("cores", 4)
		assert.False(t, w.offers(fourCores))
		time.Sleep(2 * time.Minute)
		w.limit("cores", 4)
		assert.True(t, w.offers(fourCores))
	})
}

func TestATokenThatMayNotReadLimitsLearnsFromOneRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil)
		w.cloud.Inject(upcloudtest.Fault{Operation: "getAccount", Status: http.StatusForbidden, Code: "FORBIDDEN"})
		w.limit("cores", 3)

		require.Error(t, w.create(fourCores))
		require.ErrorContains(t, w.create("PREMIUM-8xCPU-32GB"), "at most 3 is left")
		require.NoError(t, w.create("STARTER-2xCPU-4GB"))
		assert.False(t, w.offers("STARTER-2xCPU-4GB"))
		assert.Len(t, w.cloud.Ledger(upcloudtest.CreateRefused), 1)

		w.limit("cores", 100)
		time.Sleep(time.Minute)
		assert.NoError(t, w.create(fourCores))
	})
}

func TestAReadingThatCannotBeRenewedStopsBlocking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil)
		w.limit("cores", 3)
		w.cloud.Inject(upcloudtest.Fault{Operation: "getResourceUsage", Body: "<html>"})
		for _, offered := range []bool{false, true} {
			time.Sleep(3 * time.Minute)
			require.Error(t, w.config.Catalog.Refresh(t.Context()))
			assert.Equal(t, offered, w.offers(fourCores))
		}
	})
}

func TestARaisedLimitOutdatesARefusal(t *testing.T) {
	w := newWorld(t, nil)
	w.limit("cores", 4)
	w.cloud.AddServer("made meanwhile", nil)
	require.ErrorContains(t, w.create(fourCores), "SERVER_CORE_LIMIT_REACHED")

	w.limit("cores", 8)

	assert.True(t, w.offers(fourCores))
}

func TestASoldOutGPUIsKnownBeforeAnyOrder(t *testing.T) {
	const gpu = "GPU-8xCPU-64GB-1xL4"
	w := newWorld(t, nil, in(v1alpha2.LabelFamily, "GPU"))
	w.cloud.SetSoldOut(gpu, true)
	w.limit("gpus", 1)

	require.ErrorContains(t, w.create(gpu), "sold out")
	assert.Empty(t, w.cloud.Calls("createServer"))
	assert.Equal(t, []bool{true, false}, []bool{w.offers("GPU-SPOT-8xCPU-64GB-1xL4"), w.offers("GPU-12xCPU-128GB-2xL4")})
}

func TestHalfAnHourSoldOutCostsAFewOrdersAndMendsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spot = "GPU-SPOT-8xCPU-64GB-1xL4"
		w := newWorld(t, nil, in(v1alpha2.LabelFamily, "GPU"))
		w.cloud.SetSoldOut(spot, true)
		for range 30 * 6 {
			require.Error(t, w.create(spot))
			time.Sleep(10 * time.Second)
		}
		assert.Len(t, w.cloud.Calls("createServer"), 4)

		w.cloud.SetSoldOut(spot, false)
		time.Sleep(15 * time.Minute)
		assert.NoError(t, w.create(spot))
	})
}

func TestValueIsJudgedAmongThePlansThatAPoolAllows(t *testing.T) {
	best := in(v1alpha2.LabelValueForMoney, v1alpha2.ValueBest)
	for plan, requirements := range map[string][]requirement{
		"STARTER-1xCPU-2GB": {best},
		"PREMIUM-1xCPU-2GB": {best, is(v1alpha2.LabelFamily, corev1.NodeSelectorOpNotIn, "STARTER")},
	} {
		w := newWorld(t, nil, requirements...)

		claim := w.launch(w.claim())

		assert.Equal(t, []string{plan, "best"}, []string{planOf(claim), claim.Labels[v1alpha2.LabelValueForMoney]})
		assert.Equal(t, "other", w.instanceTypes()["CLOUDNATIVE-80xCPU-512GB"].Requirements.Get(v1alpha2.LabelValueForMoney).Any())
	}
}
