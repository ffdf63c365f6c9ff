package upcloud_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func answering(t *testing.T, bodies map[string]string) *upcloud.Client {
	t.Helper()
	cloud, client := testenv.Cloud(t, upcloudtest.Config{})
	for operation, body := range bodies {
		cloud.Inject(upcloudtest.Fault{Operation: operation, Body: body})
	}
	return client
}

func TestAnUnreadablePlanIsLeftOutAndNamed(t *testing.T) {
	client := answering(t, map[string]string{"listPlans": `{"plans": {"plan": [
		{"name": "AS-RECORDED", "core_number": 2, "memory_amount": 4096, "storage_tier": null, "current_offering": "yes"},
		{"name": "IN-STRINGS", "core_number": "2", "memory_amount": "4096.0", "current_offering": false},
		{"name": "HALF-A-CORE", "core_number": 0.5, "memory_amount": 4096},
		{"name": "NO-MEMORY", "core_number": 1},
		7]}}`})

	plans, err := client.ListPlans(t.Context())

	require.NoError(t, err)
	assert.Equal(t, []plan.Plan{
		{Name: "AS-RECORDED", Family: plan.Unknown, Cores: 2, MemoryMiB: 4096},
		{Name: "IN-STRINGS", Family: plan.Unknown, Cores: 2, MemoryMiB: 4096, Discontinued: true},
	}, plans)
	assert.Regexp(t, `^a plan with no name.*\nplan "HALF-A-CORE".*core_number.*\nplan "NO-MEMORY".*memory_amount`, strings.Join(client.Unreadable(), "\n"))
}

func TestPricesAreReadInBothFormsAndAnUnreadableOneIsNotFree(t *testing.T) {
	const items = `"server_plan_A": {"amount": "1", "price": "2.5"}, "server_plan_B": {"amount": 1, "price": "ask"}, "ipv4_address": null`
	for _, zone := range []string{`{"name": "z", ` + items + `}`, `{"name": "z", "items": {` + items + `}}`} {
		client := answering(t, map[string]string{"listPrices": `{"prices": {"currency": "EUR", "zone": [` + zone + `]}}`})

		prices, err := client.GetPrices(t.Context(), "z")

		require.NoError(t, err)
		assert.Equal(t, map[string]pricing.Rate{"A": pricing.FromPerHour(0.025)}, prices.Plans)
		assert.Len(t, client.Unreadable(), 2)
		for public, want := range map[bool]bool{true: false, false: true} {
			_, priced := prices.Quote(plan.Plan{Name: "A"}, plan.Disk{}, public)
			assert.Equal(t, want, priced)
		}
	}
}

func TestAnErrorInACatalogNamesThePlanAndThePlace(t *testing.T) {
	const catalog = `{"plans": {"plan": [{"name": "A", "core_number": %s, "memory_amount": 1}]},
		"prices": {"zone": [{"name": "z", "ipv4_address": {"amount": 1, "price": 1}, "server_plan_A": {"amount": 1, "price": %s}}]}}`
	for text, want := range map[string]string{
		fmt.Sprintf(catalog, `"two"`, "1"):  `plan "A" at plans.plan\[0\].*core_number`,
		fmt.Sprintf(catalog, "2", `"2,97"`): `prices.zone "z".*server_plan_A`,
	} {
		_, _, _, err := upcloud.ParseCatalog([]byte(text), "")
		assert.Regexp(t, want, err)
	}
}

func TestAnUnreadableLimitIsNotTakenForNoLimit(t *testing.T) {
	client := answering(t, map[string]string{
		"getAccount":       `{"account": {"username": "a", "credits": "12.5", "trial_mode": 1, "resource_limits": {"cores": "100", "memory": "a lot", "gpus": 1, "public_ipv4": null}}}`,
		"getResourceUsage": `{"cores": "4", "gpus": {}}`,
	})

	account, err := client.GetAccount(t.Context())

	require.NoError(t, err)
	assert.Equal(t, quota.Account{
		Limits: quota.Amounts{quota.Cores: 100}, Used: quota.Amounts{quota.Cores: 4}, Unreadable: []quota.Limit{quota.Memory, quota.GPUs}, CreditCents: new(12.5), Trial: true,
	}, account)
	assert.Len(t, client.Unreadable(), 2)
	_, lacking := account.OrLast(quota.Account{Limits: quota.Amounts{quota.Memory: 1024}}).Levels(nil, nil).Lacks(quota.Amounts{quota.Memory: 2048})
	assert.True(t, lacking, "the last known limit still holds")
	_, lacking = account.Levels(nil, quota.Amounts{quota.Memory: 1}).Lacks(quota.Amounts{quota.Memory: 2048})
	assert.True(t, lacking, "a reserve cannot be kept of an unknown limit")
}

func TestNoServerOfOursIsLeftOutOfAListing(t *testing.T) {
	const id = "00000000-0000-4000-8000-000000000001"
	list := func(entry string) (*upcloud.Client, []server.Server, error) {
		client := answering(t, map[string]string{"listServers": `{"servers": {"server": [` + entry + `]}}`})
		servers, err := client.ListServers(t.Context(), server.Labels{"ours": "yes"})
		return client, servers, err
	}

	client, servers, err := list(`{"uuid": "` + id + `", "state": "started", "core_number": 2, "memory_amount": "much", "created": "1700000000", "labels": [{"key": "ours", "value": "yes"}]},
		{"uuid": 5, "labels": {"label": [{"key": "theirs"}]}}`)
	require.NoError(t, err)
	assert.Equal(t, []server.Server{{ID: id, State: server.Started, Cores: 2, Created: time.Unix(1700000000, 0).UTC(), Labels: server.Labels{"ours": "yes"}}}, servers)
	assert.Regexp(t, `^server "`+id, client.Unreadable()[0])

	for _, labels := range []string{`"ours=yes"`, "null"} {
		_, _, err = list(`{"uuid": "` + id + `", "labels": ` + labels + `}`)
		require.ErrorContains(t, err, id)
		assert.True(t, fault.IsUnreadable(err))
	}
}

func TestAnUnreadableNodeGroupIsLeftOutAndNamed(t *testing.T) {
	client := answering(t, map[string]string{"getCluster": `{"zone": "z", "network": "n", "network_cidr": "10.0.0.0/24",
		"node_groups": [{"name": "odd", "count": "many"}, {"name": "plain", "count": 2}]}`})

	uks, err := client.GetCluster(t.Context(), upcloudtest.ClusterID)

	require.NoError(t, err)
	assert.Equal(t, 2, uks.NodeGroupNodes)
	assert.Regexp(t, `^node group "odd"`, client.Unreadable()[0])
}

func TestEveryFormOfAnErrorIsRead(t *testing.T) {
	const problem = `{"type": "https://developers.upcloud.com/1.3/errors#%s", "title": "No.", "status": 400, "invalid_params": %s}`
	for body, c := range map[string]struct {
		status int
		plan   string
		want   fault.Kind
	}{
		`{"error": {"code": "SERVER_RESOURCES_UNAVAILABLE", "message": "No."}}`: {409, "A", fault.SoldOut},
		`{"error": {"code": 404, "message": "Not found"}}`:                      {404, "A", fault.Outage},
		`{"error": {"error_code": "STRICT_ANTI_AFFINITY_NOT_MET"}}`:             {409, "A", fault.NoHost},
		`{"error": {"error_code": "TRIAL_PLAN"}}`:                               {403, "A", fault.OverQuota},
		`{"error": {"code": "SERVER_NOT_FOUND"}}`:                               {404, "GPU-A", fault.SoldOut},
		`{"error": {"code": "STORAGE_NOT_FOUND"}}`:                              {404, "GPU-A", fault.Invalid},
		fmt.Sprintf(problem, "INVALID_REQUEST", `"name"`):                       {422, "A", fault.Invalid},
		fmt.Sprintf(problem, "ERROR_SERVER_STATE_ILLEGAL", `[{"name": "a"}]`):   {403, "A", fault.WrongState},
	} {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		cloud.Inject(upcloudtest.Fault{Status: c.status, Body: body})
		spec := testenv.Spec(claim)
		spec.Plan = c.plan

		_, err := client.CreateServer(t.Context(), spec)

		assert.ErrorIs(t, err, c.want, body)
	}
}
