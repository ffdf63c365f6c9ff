package catalog_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

func TestAFailedOrPartialRefreshKeepsTheLastGoodPlansAndPrices(t *testing.T) {
	for name, injectFault := range map[string]func(*upcloudtest.Cloud){
		"an outage":   func(c *upcloudtest.Cloud) { c.Inject(upcloudtest.Fault{Status: 503, Code: "SERVICE_ERROR"}) },
		"plans alone": func(c *upcloudtest.Cloud) { c.Inject(upcloudtest.Fault{Operation: "listPrices", Truncate: true}) },
		"another zone's": func(c *upcloudtest.Cloud) {
			c.Inject(upcloudtest.Fault{Operation: "listPrices", Body: `{"prices":{"zone":[{"name":"x"}]}}`})
		},
		"few plans": func(c *upcloudtest.Cloud) { c.EditCatalog(func(c *upcloudtest.Catalog) { c.Plans = c.Plans[:10] }) },
		"no prices": func(c *upcloudtest.Cloud) {
			c.EditCatalog(func(c *upcloudtest.Catalog) {
				c.Prices = map[string]upcloudtest.Price{"ipv4_address": c.Prices["ipv4_address"]}
			})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud, client := testenv.Cloud(t, upcloudtest.Config{})
			c := testenv.Catalog(t, client)
			before := c.Snapshot().PriceList.Value
			injectFault(cloud)
			time.Sleep(time.Hour)

			require.Error(t, c.Refresh(t.Context()), name)

			assert.Equal(t, before, c.Snapshot().PriceList.Value, name)
			assert.NoError(t, c.Snapshot().MissingToOffer(), name)
		})
	}
}

func TestSoldOutGPUPlansAreClearedWhenAvailabilityCannotBeRead(t *testing.T) {
	for _, operation := range []string{"getCluster", "getAvailability"} {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		cloud.SetSoldOut("GPU-8xCPU-64GB-1xL4", true)
		c := testenv.Catalog(t, client)
		require.NotEmpty(t, c.UnavailableOfferings().BackOffs(nodeclass.Version{}))
		cloud.Inject(upcloudtest.Fault{Operation: operation, Status: 403, Code: "FORBIDDEN"})

		_ = c.Refresh(t.Context())

		assert.Empty(t, c.UnavailableOfferings().BackOffs(nodeclass.Version{}), operation)
	}
}

func TestDataThatRarelyChangesIsReadLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		c := testenv.Catalog(t, client)
		cloud.EditCatalog(func(c *upcloudtest.Catalog) { c.Plans = c.Plans[1:] })
		before := len(c.Snapshot().PriceList.Value.Plans)

		for range 15 {
			time.Sleep(c.RefreshIn())
			require.NoError(t, c.Refresh(t.Context()))
		}

		assert.Len(t, c.Snapshot().PriceList.Value.Plans, before-1)
		assert.Len(t, cloud.Calls("getCluster"), 16)
		assert.Len(t, cloud.Calls("listPrices"), 2)
		assert.Len(t, cloud.Calls("listTemplates"), 2)
		assert.Len(t, cloud.Calls("getKubeconfig"), 1)
	})
}

func TestTheTemplateOfANewVersionIsLookedForAtEveryRefresh(t *testing.T) {
	cloud, client := testenv.Cloud(t, upcloudtest.Config{})
	c := testenv.Catalog(t, client)
	cloud.EditCluster(func(c *upcloudtest.Cluster) { c.Version = "1.35" })
	require.NoError(t, c.Refresh(t.Context()))
	published := cloud.AddTemplate(upcloudtest.Template{Title: "UpCloud K8s 1.35", SizeGB: 10})

	require.NoError(t, c.Refresh(t.Context()))

	choice, err := c.Snapshot().Cluster.Value.Follow(c.Snapshot().Templates.Value, cluster.Template{})
	require.NoError(t, err)
	assert.EqualValues(t, published, choice.Template.ID)
}

func TestDataThatWasNeverReadIsRetriedSoonAndReportsItsError(t *testing.T) {
	_, client := testenv.Cloud(t, upcloudtest.Config{})
	dns := mocks.NewClusterDNS(t)
	dns.EXPECT().Address(mock.Anything).Return(netip.Addr{}, assert.AnError)
	c := catalog.New(
		upcloudtest.ClusterID, "https://override", client, client, client, dns, testenv.Tracer{},
		catalog.NewQuota(client, nil), &catalog.UnavailableOfferings{},
	)

	require.ErrorIs(t, c.Refresh(t.Context()), assert.AnError)

	require.ErrorIs(t, c.Snapshot().MissingToJoin(), assert.AnError)
	assert.Equal(t, 5*time.Second, c.RefreshIn())
	assert.Equal(t, "https://override", c.Snapshot().ControlPlane.Value.Endpoint)
}
