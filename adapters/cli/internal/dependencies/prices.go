package dependencies

import (
	"cmp"
	"context"
	"fmt"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/samplecatalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// PriceOptions says where plans and prices come from. The zero value is the built-in sample.
type PriceOptions struct {
	// File has priority over Client.
	File string
	// Client is nil if there is no token.
	Client *upcloud.Client
	// Cluster, if set, determines the zone and the network type for live prices.
	Cluster cluster.ID
	Zone    string
	Reserve quota.Amounts
}

// ReadPrices reads plans and prices.
func ReadPrices(ctx context.Context, options PriceOptions) (*prices.Source, error) {
	source := &prices.Source{}
	static := &prices.Static{}
	var api priceSource = static
	var err error
	switch {
	case options.File != "":
		err = static.ReadFile(options.File, options.Zone)
		source.Origin = fmt.Sprintf("Plans and prices are for zone %s, from %s.", static.Cluster.Zone, options.File)
	case options.Client != nil:
		api = options.Client
		source.Live = true
		source.OfCluster = options.Cluster != "" && options.Zone == ""
		static.Cluster.Zone = cmp.Or(options.Zone, samplecatalog.Zone)
		if source.OfCluster {
			static.Cluster, err = getCluster(ctx, options.Client, options.Cluster)
		}
		source.Origin = fmt.Sprintf("Plans and prices are live, for %s.", static.Cluster.Zone)
	default:
		source.Origin, err = static.ReadSample(options.Zone)
		source.Sample = true
	}
	if err != nil {
		return nil, cmp.Or(readiness.Diagnose(err), err)
	}

	source.Catalog, source.Classes = newCatalog(config.Settings{QuotaReserve: options.Reserve}, static, api, static)
	_ = source.Refresh(ctx) // Only plans and prices are required, and they are checked next.
	switch err := source.Snapshot().MissingToOffer(); {
	case err == nil:
		for _, problem := range source.Unreadable() {
			source.Origin += " " + problem.Cause + "."
		}
		return source, nil
	case options.File != "":
		return nil, fmt.Errorf("no plan in %s has a price in %s; pass a file that contains both plans and prices", options.File, static.Cluster.Zone)
	default:
		return nil, advice.Advise(err, "check the token and the zone, or unset the token to use the sample")
	}
}

// getCluster keeps the documented node limit unless UpCloud lists one.
func getCluster(ctx context.Context, api *upcloud.Client, id cluster.ID) (cluster.Cluster, error) {
	uks, err := api.GetCluster(ctx, id)
	if err != nil {
		return uks, err
	}
	limits, _ := api.GetNodeLimits(ctx)
	uks.MaxNodes = cmp.Or(limits[uks.Plan], uks.MaxNodes)
	return uks, nil
}
