package instancetype_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// The tests of package karpenter check the instance types against core's contract.

func TestASetIsBuiltAgainOnlyWhenItsInputsChange(t *testing.T) {
	env := coretest.New(t)
	current := func() *instancetype.Set {
		set, err := env.InstanceTypes.ForNodePool(env.Context, env.Pool)
		require.NoError(t, err)
		return set
	}
	for name, change := range map[string]func(){
		"NodePool":  func() { env.Update(env.Pool) },
		"NodeClass": func() { env.Update(env.Class) },
		"catalog":   func() { env.SetLimit("cores", 8) },
	} {
		before := current()
		require.Same(t, before, current())
		change()
		assert.NotSame(t, before, current(), name)
	}
}

func TestFreedQuotaCountsOnlyWithinItsContext(t *testing.T) {
	env := coretest.New(t)
	env.SetLimit("cores", 0)
	cheapestIsAvailable := func(ctx context.Context) bool {
		instanceTypes, err := env.InstanceTypes.List(ctx, env.Pool)
		require.NoError(t, err)
		return instanceTypes[0].Offerings[0].Available
	}

	assert.True(t, cheapestIsAvailable(core.WithView(env.Context, core.View{FreedQuota: quota.Amounts{quota.Cores: 1}})))
	assert.False(t, cheapestIsAvailable(env.Context))
}

func TestAPlanCanBeReadBackFromItsLabels(t *testing.T) {
	gpu := plan.Plan{Name: "GPU-SPOT-8", Family: plan.GPU, Cores: 8, MemoryMiB: 65536, BundledGB: 10, GPUs: 2, GPUModel: "NVIDIA-L4"}
	assert.Equal(t, gpu, kube.PlanOf(kube.PlanLabels(gpu, "fi-hel2")))
}
