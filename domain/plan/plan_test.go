package plan_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

func TestFamilyIsSpeltAsInPlanNames(t *testing.T) {
	for api, want := range map[string]plan.Family{
		"cloud_native": plan.CloudNative, "starter": plan.Starter, "gpu": plan.GPU,
		"general_purpose": "GENERALPURPOSE", "arm-next gen": "ARMNEXTGEN", "": plan.Unknown,
	} {
		assert.Equal(t, want, plan.ParseFamily(api))
	}
}

func TestGPUModelBecomesALabelValue(t *testing.T) {
	assert.Equal(t, "NVIDIA-L4", plan.LabelValue("NVIDIA L4"))
	assert.Equal(t, "NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", plan.LabelValue("NVIDIA RTX PRO 6000 Blackwell Server Edition"))
	assert.Equal(t, "X-2", plan.LabelValue(" X® (2) "))
}

func FuzzLabelValueIsAlwaysLegal(f *testing.F) {
	legal := regexp.MustCompile(`^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$`)
	for _, seed := range []string{"GPU-SPOT-8xCPU-64GB-1xL4", "-", "é", strings.Repeat("a", 62) + " b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		assert.Regexp(t, legal, plan.LabelValue(text))
		assert.Regexp(t, legal, string(plan.ParseFamily(text)))
	})
}

func TestFilter(t *testing.T) {
	cpu := plan.Plan{Name: "CLOUDNATIVE-4xCPU-8GB", Family: plan.CloudNative, Cores: 4, MemoryMiB: 8192}
	gpu := plan.Plan{Name: "GPU-8xCPU-64GB-1xL4", Family: plan.GPU, Cores: 8, MemoryMiB: 65536, GPUs: 1}
	old := plan.Plan{Name: "2xCPU-4GB", Family: "GENERALPURPOSE", Cores: 2, MemoryMiB: 4096, Discontinued: true}
	for name, c := range map[string]struct {
		plan     plan.Plan
		filter   plan.Filter
		required plan.Requirements
		want     plan.Exclusion
	}{
		"an ordinary plan":           {plan: cpu},
		"a new family":               {plan: plan.Plan{Name: "ARM-2", Family: "ARM", Cores: 2, MemoryMiB: 2048}},
		"1 GB, even by name":         {plan: plan.Plan{Name: "S", MemoryMiB: 1024}, required: plan.Requirements{Plans: []string{"S"}}, want: plan.TooSmall},
		"a name no label can hold":   {plan: plan.Plan{Name: "A B", MemoryMiB: 4096}, want: plan.UnusableName},
		"another family":             {plan: cpu, filter: plan.Filter{Families: []plan.Family{plan.Starter}}, want: plan.OutsideFamily},
		"at both caps":               {plan: cpu, filter: plan.Filter{MaxCores: 4, MaxMemoryMiB: 8192}},
		"over the CPU cap":           {plan: cpu, filter: plan.Filter{MaxCores: 3}, want: plan.OverCPUCap},
		"over the memory cap":        {plan: cpu, filter: plan.Filter{MaxMemoryMiB: 8191}, want: plan.OverMemoryCap},
		"discontinued":               {plan: old, want: plan.IsDiscontinued},
		"discontinued, by NodeClass": {plan: old, filter: plan.Filter{IncludeDiscontinued: true}},
		"discontinued, by name":      {plan: old, required: plan.Requirements{Plans: []string{old.Name}}},
		"GPU, not requested":         {plan: gpu, want: plan.GPUNotRequested},
		"GPU, another requested":     {plan: gpu, required: plan.Requirements{Plans: []string{"GPU-other"}}, want: plan.GPUNotRequested},
		"GPU, by label":              {plan: gpu, required: plan.Requirements{GPU: true}},
		"GPU, by name":               {plan: gpu, required: plan.Requirements{Plans: []string{gpu.Name}}},
		"GPU, by NodePool family":    {plan: gpu, required: plan.Requirements{Families: []plan.Family{plan.GPU}}},
		"GPU, by NodeClass family":   {plan: gpu, filter: plan.Filter{Families: []plan.Family{plan.GPU}}},
	} {
		assert.Equal(t, c.want, c.filter.Exclude(c.plan, c.required), name)
	}
}
