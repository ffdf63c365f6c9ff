package testenv

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

type clusterDNS struct{}

func (clusterDNS) Address(context.Context) (netip.Addr, error) { return netip.ParseAddr("10.128.0.10") }

// Fleet returns the simulated cluster's fleet.
func Fleet(client *upcloud.Client, meter ports.Meter) *fleet.Fleet {
	return fleet.New(fleet.Config{Owner: Owner(), Period: billing.Hour, Servers: client, Disks: client, Power: client, Firewalls: client, Tracer: Tracer{}, Meter: meter})
}

// Catalog returns a catalogue that has been read from the client.
func Catalog(tb testing.TB, client *upcloud.Client) *catalog.Catalog {
	tb.Helper()
	c := catalog.New(catalog.Config{
		ClusterID: upcloudtest.ClusterID, Clusters: client, Templates: client, PriceBook: client, GPUStock: client, DNS: clusterDNS{}, Tracer: Tracer{},
		ClusterPlans: client, Omissions: client, Quota: catalog.NewQuota(client, nil), Unavailable: &catalog.UnavailableOfferings{},
	})
	require.NoError(tb, c.Refresh(tb.Context()))
	return c
}
