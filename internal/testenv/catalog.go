package testenv

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

type clusterDNS struct{}

func (clusterDNS) Address(context.Context) (netip.Addr, error) { return netip.ParseAddr("10.128.0.10") }

// Fleet returns the simulated cluster's fleet.
func Fleet(client *upcloud.Client, meter ports.Meter) *fleet.Fleet {
	return fleet.New(Owner(), 0, client, client, Tracer{}, meter, fleet.NewInventory(client, Owner()))
}

// Catalog returns a catalog that has been read from the client.
func Catalog(tb testing.TB, client *upcloud.Client) *catalog.Catalog {
	tb.Helper()
	c := UnreadCatalog(client)
	require.NoError(tb, c.Refresh(tb.Context()))
	return c
}

// UnreadCatalog returns one that has read nothing yet.
func UnreadCatalog(client *upcloud.Client) *catalog.Catalog {
	return catalog.New(
		upcloudtest.ClusterID, "", client, client, client, clusterDNS{}, Tracer{}, catalog.NewQuota(client, nil),
		&catalog.UnavailableOfferings{},
	)
}

// Launcher returns one whose attempts, tokens and state are in memory.
func Launcher(servers ports.Servers, known *catalog.Catalog, pauses *launch.Pauses, ledger *spending.Ledger) *launch.Launcher {
	return launch.New(
		Owner(), servers, fleet.NewInventory(servers, Owner()), &Attempts{}, &Tokens{}, cloudinit.Renderer{},
		known.UnavailableOfferings(), known.Quota(), pauses, ledger, state.NewPersister(&State{}), Tracer{},
	)
}

// Offers returns the offers of an empty NodeClass for a NodePool with no requirements.
func Offers(tb testing.TB, plans *upcloudtest.Catalog) (offers []offer.Offer) {
	tb.Helper()
	_, client := Cloud(tb, upcloudtest.Config{Catalog: plans})
	market := Catalog(tb, client).Snapshot().PriceList.Value
	for _, p := range market.Plans {
		if o := (offer.Inputs{Prices: market.Prices}).Offer(p); o.Excluded == "" {
			offers = append(offers, o)
		}
	}
	require.NotEmpty(tb, offers)
	return offers
}
