package wiring

import (
	"context"
	"time"

	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// startupTimeout limits each read from UpCloud during start-up. The controller starts even during an outage.
const startupTimeout = 10 * time.Second

func upcloudModule() fx.Option {
	return fx.Module("upcloud",
		fx.Provide(newUpCloudClient, newServers, func(api *upcloud.Client) (ports.Disks, ports.Prices, ports.Clusters, ports.Accounts) {
			return api, api, api, api
		}),
		fx.Invoke(checkTokenAndCluster),
	)
}

func newUpCloudClient(settings config.Settings, v version, tracer ports.Tracer, meter ports.Meter) (*upcloud.Client, error) {
	return upcloud.NewClient(upcloud.Config{URL: settings.APIURL, Token: settings.Token, UserAgent: "karpenter-upcloud/" + string(v), Tracer: tracer, Meter: meter})
}

func newServers(api *upcloud.Client, ledger *spending.Ledger, owner server.Owner, known *catalog.Catalog) ports.Servers {
	return ledger.Watch(api, owner, known)
}

func checkTokenAndCluster(ctx context.Context, settings config.Settings, clusters ports.Clusters) error {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	_, err := clusters.GetCluster(ctx, settings.ClusterID)
	return readiness.Diagnose(err)
}
