package offer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

var (
	native  = plan.Plan{Name: "native", Family: plan.CloudNative, Cores: 2, MemoryMiB: 4096}
	starter = plan.Plan{Name: "starter", Family: plan.Starter, Cores: 2, MemoryMiB: 4096, BundledGB: 30, BundledTier: plan.Standard}
	premium = plan.Plan{Name: "premium", Family: plan.Premium, Cores: 2, MemoryMiB: 4096, BundledGB: 50, BundledTier: plan.MaxIOPS}
	gpu     = plan.Plan{Name: "gpu", Family: plan.GPU, Cores: 8, MemoryMiB: 65536, GPUs: 1}
	prices  = pricing.List{
		Plans:        map[string]pricing.Rate{"native": 2_232_100, "starter": 1_785_700, "premium": 3_869_000, "gpu": 58_035_700},
		StoragePerGB: map[plan.Tier]pricing.Rate{plan.MaxIOPS: 31_000, plan.Standard: 11_800},
		PublicIPv4:   481_200,
	}
)

func order(inputs offer.Inputs, preferred string) (names []string) {
	inputs.Prices = prices
	var offers []offer.Offer
	for _, p := range []plan.Plan{gpu, premium, native, starter, {Name: "unpriced", Cores: 2, MemoryMiB: 4096}} {
		offers = append(offers, inputs.Offer(p))
	}
	for _, o := range offer.LaunchOrder(offers, preferred) {
		names = append(names, o.Plan.Name)
	}
	return names
}

func TestLaunchOrderIsByTotalPrice(t *testing.T) {
	fast := nodeclass.Spec{Storage: nodeclass.Storage{SizeGB: 50, Tier: plan.MaxIOPS}}
	for name, c := range map[string]struct {
		inputs offer.Inputs
		want   []string
	}{
		"by default":                           {offer.Inputs{}, []string{"starter", "native", "premium"}},
		"a fast disk changes the order":        {offer.Inputs{Class: fast}, []string{"premium", "native"}},
		"and no address changes it back":       {offer.Inputs{Class: fast, Cluster: cluster.Cluster{Private: true}}, []string{"native", "premium"}},
		"a named family keeps its small disk":  {offer.Inputs{Class: fast, Requirements: plan.Requirements{Families: []plan.Family{plan.Starter}}}, []string{"starter", "premium", "native"}},
		"but not one too small for the system": {offer.Inputs{Template: cluster.Template{SizeGB: 40}, Requirements: plan.Requirements{Plans: []string{"starter"}}}, []string{"native", "premium"}},
		"a faster bundle meets a slower tier":  {offer.Inputs{Class: nodeclass.Spec{Storage: nodeclass.Storage{Tier: plan.Standard}}}, []string{"starter", "native", "premium"}},
		"reserves can rule a plan out": {offer.Inputs{Requirements: plan.Requirements{GPU: true}, Class: nodeclass.Spec{Kubelet: nodeclass.Kubelet{
			Capacity: capacity.Settings{KubeReserved: capacity.Amounts{capacity.CPU: 2000}},
		}}}, []string{"gpu"}},
	} {
		assert.Equal(t, c.want, order(c.inputs, ""), name)
	}
}

func TestPreferredPlanComesFirstAndFiltersNothing(t *testing.T) {
	assert.Equal(t, []string{"premium", "starter", "native"}, order(offer.Inputs{}, "premium"))
	assert.Equal(t, []string{"starter", "native", "premium"}, order(offer.Inputs{}, "gpu"))
}

func TestTheLargerPlanComesFirstAtEqualPrices(t *testing.T) {
	small := offer.Offer{Plan: plan.Plan{Name: "a", Cores: 1}, Price: 5}
	large := offer.Offer{Plan: plan.Plan{Name: "b", Cores: 2}, Price: 5}
	assert.Equal(t, []offer.Offer{large, small}, offer.LaunchOrder([]offer.Offer{small, large}, ""))
}

func TestRootDisk(t *testing.T) {
	encrypted := offer.Inputs{Cluster: cluster.Cluster{Encrypted: true}}
	custom := encrypted
	custom.Class.Storage = nodeclass.Storage{SizeGB: 15, Tier: plan.HDD, Encrypted: new(false)}
	custom.Template.SizeGB = 20

	assert.Equal(t, plan.Disk{SizeGB: 30, Tier: plan.Standard, Encrypted: true}, encrypted.Offer(native).Disk)
	assert.Equal(t, plan.Disk{SizeGB: 100, Tier: plan.Standard, Encrypted: true}, encrypted.Offer(gpu).Disk)
	assert.Equal(t, plan.Disk{SizeGB: 20, Tier: plan.HDD}, custom.Offer(native).Disk)
	assert.Equal(t, plan.Disk{SizeGB: 50, Tier: plan.MaxIOPS}, custom.Offer(premium).Disk)
}
