package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/plans"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type outcome struct {
	exit           int
	stdout, stderr string
}

func execute(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	exit := cli.Execute(t.Context(), cli.Program{Version: "test"}, args, &stdout, &stderr)
	return outcome{exit, stdout.String(), stderr.String()}
}

// offline keeps a developer's own token and cluster out of a test.
func offline(t *testing.T) {
	t.Helper()
	for _, name := range []string{"UPCLOUD_TOKEN", "UPCLOUD_TOKEN_FILE", "UPCLOUD_KUBERNETES_CLUSTER_ID", "UPCLOUD_SPEND_LIMIT", "KUBERNETES_SERVICE_HOST"} {
		t.Setenv(name, "")
	}
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
}

func online(t *testing.T) *upcloudtest.Cloud {
	t.Helper()
	offline(t)
	cloud, _ := testenv.Cloud(t, upcloudtest.Config{})
	api := httptest.NewServer(cloud)
	t.Cleanup(api.Close)
	t.Setenv("UPCLOUD_API_URL", api.URL+"/1.3")
	t.Setenv("UPCLOUD_TOKEN", cloud.Token())
	t.Setenv("UPCLOUD_KUBERNETES_CLUSTER_ID", upcloudtest.ClusterID)
	return cloud
}

const shop = "../../docs/examples/shop.yaml"

func TestExitCodesAndStreams(t *testing.T) {
	offline(t)
	for args, want := range map[string]outcome{
		"validate --strict ../../deploy/examples ../../deploy/gpu": {0, "^$", "(?s)sample.*2026-11-02.*0 errors, 0 warnings"},
		"validate " + shop:         {1, "^$", "contains no NodePool"},
		"validate":                 {2, "^$", "no input was given"},
		"validate missing.yaml":    {2, "^$", "missing.yaml: no such file"},
		"estimate -o yaml " + shop: {0, "(?m)^currency: EUR", "sample"},
		"estimate -o xml " + shop:  {2, "^$", "use table, json or yaml"},
		"plans --family starter --min-cpu 3 --sort memory": {0, `^PLAN .*\nSTARTER-4xCPU-8GB +3.92 +\S+ GiB +40 GB standard +- +0.0298 +20.00 +unknown\nSTARTER-4xCPU-16GB.*\n$`, "sample"},
		"plans --pool ../../deploy/examples/gpu-spot.yaml": {0, `^PLAN .*\n(GPU-.*\n)+$`, "sample"},
		"plans --max-price 0.001":                          {1, "^PLAN .*\n$", "No plan matches"},
		"plans --min-memory 8":                             {2, "^$", "with a unit"},
		"plans --sort size":                                {2, "^$", "use one of cpu"},
		"plans --catalog " + shop:                          {2, "^$", "one JSON object"},
		"status":                                           {2, "^$", "set KUBECONFIG"},
		"cleanup":                                          {2, "^$", "UPCLOUD_TOKEN is not set"},
		"doctor":                                           {1, "failed +token", "^$"},
	} {
		got := execute(t, strings.Fields(args)...)
		assert.Equal(t, want.exit, got.exit, args)
		assert.Regexp(t, want.stdout, got.stdout, args)
		assert.Regexp(t, want.stderr, got.stderr, args)
		assert.NotContains(t, got.stdout, "\x1b")
	}
}

func TestEstimateFailsOverTheSpendLimitAndOnAMalformedOne(t *testing.T) {
	offline(t)
	for limit, want := range map[string]outcome{
		"1":    {0, "total", ""},
		"0.10": {1, "Over the spend limit: the nodes cost 0.1429 EUR/hour, and the cluster's spend limit is 0.1000", ""},
		"1,5":  {2, "", "UPCLOUD_SPEND_LIMIT is not an amount of money; write"},
	} {
		t.Setenv("UPCLOUD_SPEND_LIMIT", limit)
		got := execute(t, "estimate", shop)
		assert.Equal(t, want.exit, got.exit, limit)
		assert.Contains(t, got.stdout, want.stdout)
		assert.Contains(t, got.stderr, want.stderr)
	}
}

func TestTheReadmeShowsWhatEstimatePrints(t *testing.T) {
	offline(t)
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)

	assert.Contains(t, string(readme), execute(t, "estimate", shop).stdout)
}

func TestWithATokenStockAndQuotaAreLive(t *testing.T) {
	cloud := online(t)
	cloud.SetSoldOut("GPU-8xCPU-64GB-1xL4", true)
	cloud.SetLimit("cores", 11)

	var table plans.Table
	require.NoError(t, json.Unmarshal([]byte(execute(t, "plans", "--gpu", "-o", "json").stdout), &table))
	stock := map[string]string{}
	for _, row := range table.Plans {
		stock[row.Name] = row.Availability
	}
	assert.Subset(t, stock, map[string]string{"GPU-8xCPU-64GB-1xL4": "sold out", "GPU-8xCPU-64GB-1xL40S": "on offer", "GPU-12xCPU-128GB-2xL4": "over quota"})

	estimate := execute(t, "estimate", shop)
	assert.Equal(t, 1, estimate.exit)
	assert.Regexp(t, `Over quota: needs \d+ cores; 0 of 11 are in use`, estimate.stdout)
}

func TestCleanupDeletesOnlyOurResourcesAfterClusterDeletionAndConfirmation(t *testing.T) {
	cloud := online(t)
	client := testenv.ClientOf(t, cloud)
	cloud.AddServer("unrelated", nil)
	nodeGroup := cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID})
	for i := range 4 {
		spec := testenv.Spec(server.Claim{Name: "default", UID: fmt.Sprint(i)})
		if i == 0 {
			spec.Labels = testenv.Owner().Fleet()
			spec.DiskLabels = nil // The upcloud-tools provider does not label disks.
		}
		created, err := client.CreateServer(t.Context(), spec)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return cloud.Attach(cloud.AddVolume("pvc", 1), string(created.ID)) == nil }, time.Minute, 10*time.Millisecond)
		if i == 3 {
			require.NoError(t, cloud.DeleteServer(string(created.ID)))
		}
	}
	assert.Contains(t, execute(t, "cleanup", "--yes").stderr, "the cluster may still exist")
	cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.Deleted = true })
	assert.Contains(t, execute(t, "cleanup", "--yes").stderr, "the cluster may still exist", "the token may lack permission to see the cluster")
	require.NoError(t, cloud.DeleteServer(nodeGroup))
	_, rootLabels := testenv.Owner().Label(server.Claim{Name: "default", UID: "1"}, nil)
	require.NoError(t, client.SetDiskLabels(t.Context(), server.DiskID(cloud.AddVolume("a copy", 30)), rootLabels))

	unconfirmed := execute(t, "cleanup")
	assert.Equal(t, 1, unconfirmed.exit)
	assert.Regexp(t, fmt.Sprintf(`(server .* 0.0307 +no\n){3}disk .* 0.0035 +no\ntotal +%.4f`, cloud.Bill().CentsPerHour/100), unconfirmed.stdout)
	assert.Empty(t, cloud.Calls("stopServer", "deleteStorage"))

	require.NoError(t, cloud.StopServer(cloud.Servers()[1].UUID))
	require.Eventually(t, func() bool { return cloud.Servers()[1].State == "stopped" }, time.Minute, 10*time.Millisecond)
	assert.Regexp(t, `server .* 0.0084 +no\n`, execute(t, "cleanup").stdout, "the plan of a stopped server is not billed")

	assert.Zero(t, execute(t, "cleanup", "--yes").exit)
	assert.Zero(t, cloud.Bill().CentsPerHour)
	assert.Len(t, cloud.Servers(), 1)
	assert.Empty(t, cloud.Ledger(upcloudtest.VolumeDestroyed))
	last := execute(t, "cleanup")
	assert.Equal(t, outcome{0, "Nothing is left.\n", last.stderr}, last)
	assert.Contains(t, last.stderr, "is unknown")
}

func TestCleanupWithAWrongClusterIDNamesTheClustersThatHaveServers(t *testing.T) {
	cloud := online(t)
	_, err := testenv.ClientOf(t, cloud).CreateServer(t.Context(), testenv.Spec(server.Claim{Name: "default", UID: "1"}))
	require.NoError(t, err)

	for id, exit := range map[string]int{"1" + upcloudtest.ClusterID[1:]: 1, upcloudtest.NetworkID: 0} {
		got := execute(t, "cleanup", "--yes", "--cluster-id", id)

		assert.Equal(t, exit, got.exit)
		assert.NotContains(t, got.stdout, "Nothing is left")
		assert.Regexp(t, `is unknown.*\nAnother cluster, `+upcloudtest.ClusterID+`, has 1 server`, got.stderr)
	}
	assert.Empty(t, cloud.Calls("stopServer", "deleteServer"))
}
