package offer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func TestAPrivateTemplateFixesTheTier(t *testing.T) {
	inputs := offer.Inputs{
		Class:    nodeclass.Spec{Storage: nodeclass.Storage{Tier: plan.HDD}},
		Template: cluster.Template{ID: "private", Tier: plan.MaxIOPS},
		Prices:   pricing.List{Plans: map[string]pricing.Rate{"p": 1000}, StoragePerGB: map[plan.Tier]pricing.Rate{plan.MaxIOPS: 3, plan.HDD: 1}},
	}
	noDisk := plan.Plan{Name: "p", Family: plan.CloudNative, Cores: 2, MemoryMiB: 4096}
	bundle := func(tier plan.Tier) plan.Plan {
		return plan.Plan{Name: "p", Family: plan.Premium, Cores: 2, MemoryMiB: 4096, BundledGB: 50, BundledTier: tier}
	}

	assert.Equal(t, pricing.Rate(1000+30*3), inputs.Offer(noDisk).Price)
	assert.Empty(t, inputs.Offer(bundle(plan.MaxIOPS)).Excluded)
	assert.Equal(t, offer.DiskOfAnotherTier, inputs.Offer(bundle(plan.Standard)).Excluded)
}

func TestTheGPUTemplateSizesOnlyTheDisksOfGPUPlans(t *testing.T) {
	inputs := offer.Inputs{Template: cluster.Template{ID: "plain", SizeGB: 10}, GPUTemplate: cluster.Template{ID: "gpu", SizeGB: 150}}

	assert.Equal(t, 150, inputs.Offer(plan.Plan{Cores: 8, MemoryMiB: 65536, GPUs: 1}).Disk.SizeGB)
	assert.Equal(t, 30, inputs.Offer(plan.Plan{Cores: 8, MemoryMiB: 65536}).Disk.SizeGB)
}
