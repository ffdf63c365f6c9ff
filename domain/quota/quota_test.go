package quota_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

func TestEachLimitAppliesExactlyAtItsValue(t *testing.T) {
	need := quota.Need(plan.Plan{Name: "GPU-8xCPU-64GB-1xL4", Cores: 8, MemoryMiB: 65536, GPUs: 1}, plan.Disk{SizeGB: 100, Tier: plan.MaxIOPS}, true)
	for limit, needed := range (quota.Amounts{
		"cores": 8, "memory": 65536, "gpus": 1, "public_ipv4": 1, "storage_maxiops": 100, "storage_total": 100, "cloud_server_gpu_8xcpu_64gb_1xl4_plans": 1,
	}) {
		account := quota.Account{Limits: quota.Amounts{limit: needed + 6, "storage_hdd": 0}, Used: quota.Amounts{limit: 1}}

		_, lacking := account.Levels(quota.Amounts{limit: 2}, quota.Amounts{limit: 3}).Lacks(need)
		assert.False(t, lacking, limit)

		full := account.Levels(quota.Amounts{limit: 2}, quota.Amounts{limit: 4})
		shortfall, _ := full.Lacks(need)
		assert.Equal(t, limit, shortfall.Limit)
		_, lacking = full.Freeing(quota.Amounts{limit: 1}).Lacks(need)
		assert.False(t, lacking, limit)
	}
}

func TestAShortfallNamesTheLimitItsValueAndItsUse(t *testing.T) {
	shortfall := quota.Shortfall{Level: quota.Level{Limit: quota.Memory, Allowed: 8192, Used: 4096, Reserved: 1024}, Needed: 4096}

	assert.Equal(t, "needs 4096 MiB of memory; 4096 of 8192 MiB are in use, and UPCLOUD_QUOTA_RESERVE keeps 1024 MiB", shortfall.String())
}

func TestParseReserve(t *testing.T) {
	reserve, err := quota.ParseReserve(" Cores = 2, memory=4Gi,public_ipv4=1,storage_total=1Ti,storage_hdd=10,")
	require.NoError(t, err)
	assert.Equal(t, quota.Amounts{"cores": 2, "memory": 4096, "public_ipv4": 1, "storage_total": 1024, "storage_hdd": 10}, reserve)

	_, err = quota.ParseReserve("cores=2,cpu=1")
	assert.EqualError(t, err, "entry 2 names no limit on servers")
}
