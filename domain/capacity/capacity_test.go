package capacity_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

const mib, gib = capacity.MiB, capacity.GiB

var disk = plan.Disk{SizeGB: 30}

func memoryOf(nominalGiB int64, observed capacity.Observed) int64 {
	return capacity.Predict(plan.Plan{Cores: 2, MemoryMiB: int(nominalGiB) * 1024}, disk, capacity.Settings{}, observed).Capacity[capacity.Memory]
}

func memoryReport(nominalGiB, reported int64) capacity.Report {
	return capacity.Report{Size: capacity.Size{Resource: capacity.Memory, Nominal: nominalGiB * gib}, Reported: reported}
}

func TestAllocatableWithDefaults(t *testing.T) {
	node := capacity.Predict(plan.Plan{Cores: 8, MemoryMiB: 65536, GPUs: 2}, disk, capacity.Settings{}, nil)

	left := node.Allocatable()
	assert.Equal(t, int64(8000-90), left[capacity.CPU])
	assert.Equal(t, (63473-1465-100)*mib, left[capacity.Memory])
	assert.InDelta(t, (27.999*0.9-5)*float64(gib), left[capacity.Storage], float64(mib))
	assert.Equal(t, int64(110), left[capacity.Pods])
	assert.Equal(t, int64(2), left[capacity.GPU])
}

func TestOverridesReplaceOnlyWhatTheyName(t *testing.T) {
	node := capacity.Predict(plan.Plan{Cores: 2, MemoryMiB: 4096}, disk, capacity.Settings{
		MaxPods:        10,
		SystemReserved: capacity.Amounts{capacity.CPU: 130},
		EvictionHard:   map[capacity.Signal]capacity.Threshold{capacity.MemoryAvailable: {Percent: 25}},
	}, nil)

	left := node.Allocatable()
	assert.Equal(t, int64(2000-70-130), left[capacity.CPU])
	assert.Equal(t, 3877*mib/4*3-(255+110)*mib, left[capacity.Memory])
	assert.Equal(t, 5*gib, node.Settings.SystemReserved[capacity.Storage])
	assert.Equal(t, "10%", node.Settings.EvictionHard[capacity.NodeFSAvailable].String())
	assert.NotContains(t, left, capacity.GPU)
}

func TestReservesCanLeaveNothingAllocatable(t *testing.T) {
	small := plan.Plan{Cores: 1, MemoryMiB: 2048}
	assert.True(t, capacity.Predict(small, plan.Disk{SizeGB: 10}, capacity.Settings{}, nil).HasAllocatable())
	assert.False(t, capacity.Predict(small, disk, capacity.Settings{KubeReserved: capacity.Amounts{capacity.Memory: 2 * gib}}, nil).HasAllocatable())
}

func TestAReportCorrectsItsOwnSizeEitherWay(t *testing.T) {
	for _, reported := range []int64{3500 * mib, 4000 * mib} {
		assert.Equal(t, reported, memoryOf(4, capacity.Observed{}.Update([]capacity.Report{memoryReport(4, reported)})))
	}
}

func TestAShortfallCarriesToOtherSizesAndASurplusDoesNot(t *testing.T) {
	short := capacity.Observed{}.Update([]capacity.Report{memoryReport(4, memoryOf(4, nil)/10*9)})
	assert.InEpsilon(t, float64(memoryOf(8, nil))*0.9, memoryOf(8, short), 0.001)

	surplus := capacity.Observed{}.Update([]capacity.Report{memoryReport(4, 4*gib)})
	assert.Equal(t, memoryOf(8, nil), memoryOf(8, surplus))
}

func TestLearnTakesTheLowestCurrentReportAndKeepsOtherSizes(t *testing.T) {
	before := capacity.Observed{}.Update([]capacity.Report{memoryReport(4, 3000*mib), memoryReport(8, 7000*mib)})

	after := before.Update([]capacity.Report{memoryReport(4, 3900*mib), memoryReport(4, 3800*mib), memoryReport(4, 1), memoryReport(8, 9*gib)})

	assert.Equal(t, 3800*mib, memoryOf(4, after))
	assert.Equal(t, 7000*mib, memoryOf(8, after))
	assert.Equal(t, 3000*mib, memoryOf(4, before))
}

func TestALargerPlanNeverHasLessAllocatable(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		small := plan.Plan{Cores: rapid.IntRange(1, 128).Draw(t, "cores"), MemoryMiB: rapid.IntRange(2, 1024).Draw(t, "GiB") * 1024}
		large := plan.Plan{Cores: small.Cores + 1, MemoryMiB: small.MemoryMiB + 1024}
		less := capacity.Predict(small, disk, capacity.Settings{}, nil).Allocatable()
		more := capacity.Predict(large, disk, capacity.Settings{}, nil).Allocatable()
		assert.Less(t, less[capacity.CPU], more[capacity.CPU])
		assert.Less(t, less[capacity.Memory], more[capacity.Memory])
		assert.Less(t, less[capacity.Memory], int64(small.MemoryMiB)*mib)
	})
}
