// Package dependencies builds everything that the commands use. No other package of the command line constructs a client or a use case.
package dependencies

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/cleanup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// ErrNoCluster means that there is no kubeconfig.
var ErrNoCluster = errors.New("no Kubernetes cluster is configured; set KUBECONFIG or --kubeconfig")

// Kubernetes finds the kubeconfig as kubectl does. It makes no API call.
func Kubernetes(kubeconfig, contextName string) (*connection.Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	restConfig, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and --context", err)
	}
	return connection.Open(restConfig)
}

// UpCloud returns a client. It makes no API call.
func UpCloud(settings config.Settings, version string) (*upcloud.Client, error) {
	tracer, meter := telemetry.Discard()
	return upcloud.NewClient(upcloud.Config{
		URL: settings.APIURL, Token: settings.Token, UserAgent: "karpenter-upcloud/" + version, Tracer: tracer, Meter: meter,
	})
}

// Cleaner returns the use case of the cleanup command.
func Cleaner(api *upcloud.Client, clusterID cluster.ID) *cleanup.Cleaner {
	owner := server.Owner{Cluster: clusterID}
	tracer, meter := telemetry.Discard()
	servers := fleet.New(owner, billing.Hold(billing.Hour), api, api, tracer, meter, fleet.NewInventory(api, owner))
	return cleanup.New(owner, servers, api, api, api)
}

// ControllerCatalog returns the catalog and the resolver that the controller would have. The catalog has not been read yet.
// kubernetes may be nil.
func ControllerCatalog(api *upcloud.Client, settings config.Settings, kubernetes *connection.Cluster) (*catalog.Catalog, *readiness.Resolver) {
	return newCatalog(settings, api, api, clusterDNS{kubernetes})
}

// priceSource describes plans and the account.
type priceSource interface {
	ports.Prices
	ports.Accounts
}

func newCatalog(settings config.Settings, clusters ports.Clusters, prices priceSource, dns ports.ClusterDNS) (*catalog.Catalog, *readiness.Resolver) {
	tracer, _ := telemetry.Discard()
	account := catalog.NewQuota(prices, settings.QuotaReserve)
	known := catalog.New(settings.ClusterID, "", clusters, prices, prices, dns, tracer, account, &catalog.UnavailableOfferings{})
	return known, readiness.NewResolver(settings.Template, known, clusters, tracer)
}

// clusterDNS gives a placeholder address if Kubernetes cannot be reached, so that checks which need only UpCloud can run.
type clusterDNS struct{ kubernetes *connection.Cluster }

func (d clusterDNS) Address(ctx context.Context) (netip.Addr, error) {
	if d.kubernetes == nil || !d.kubernetes.IsReachable() {
		return netip.IPv4Unspecified(), nil
	}
	return kube.NewClusterDNS(d.kubernetes).Address(ctx)
}
