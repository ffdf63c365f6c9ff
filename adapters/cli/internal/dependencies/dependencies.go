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
	return upcloud.NewClient(upcloud.Config{
		URL: settings.APIURL, Token: settings.Token, UserAgent: "karpenter-upcloud/" + version, Tracer: telemetry.Off{}, Meter: telemetry.Off{},
	})
}

// Cleaner returns the use case of the cleanup command.
func Cleaner(api *upcloud.Client, clusterID cluster.ID) *cleanup.Cleaner {
	owner := server.Owner{Cluster: clusterID}
	servers := fleet.New(fleet.Config{Owner: owner, Period: billing.Hour, Servers: api, Disks: api, Tracer: telemetry.Off{}, Meter: telemetry.Off{}})
	return cleanup.New(cleanup.Config{Owner: owner, Fleet: servers, Servers: api, Disks: api, PriceBook: api})
}

// ControllerCatalog returns the catalog and the resolver that the controller would have. The catalog has not been read yet.
// kubernetes may be nil.
func ControllerCatalog(api *upcloud.Client, settings config.Settings, kubernetes *connection.Cluster) (*catalog.Catalog, *readiness.Resolver) {
	return newCatalog(settings, api, api, clusterDNS{kubernetes})
}

// clusterSource describes a cluster, and priceSource describes plans and the account.
type (
	clusterSource interface {
		ports.Clusters
		ports.Templates
		ports.ServerGroups
	}
	priceSource interface {
		ports.Prices
		ports.GPUStock
		ports.Accounts
	}
)

func newCatalog(settings config.Settings, clusters clusterSource, prices priceSource, dns ports.ClusterDNS) (*catalog.Catalog, *readiness.Resolver) {
	// A file or the sample implements neither.
	clusterPlans, _ := clusters.(ports.ClusterPlans)
	omissions, _ := prices.(ports.Omissions)
	known := catalog.New(catalog.Config{
		ClusterPlans: clusterPlans, Omissions: omissions,
		ClusterID: settings.ClusterID, Clusters: clusters, Templates: clusters, PriceBook: prices, GPUStock: prices, DNS: dns,
		Quota: catalog.NewQuota(prices, settings.QuotaReserve), Unavailable: &catalog.UnavailableOfferings{}, Tracer: telemetry.Off{},
	})
	return known, readiness.NewResolver(readiness.Config{Template: settings.Template, Catalog: known, Templates: clusters, ServerGroups: clusters, Tracer: telemetry.Off{}})
}

// clusterDNS gives a placeholder address if Kubernetes cannot be reached, so that checks which need only UpCloud can run.
type clusterDNS struct{ kubernetes *connection.Cluster }

func (d clusterDNS) Address(ctx context.Context) (netip.Addr, error) {
	if d.kubernetes == nil || !d.kubernetes.IsReachable() {
		return netip.IPv4Unspecified(), nil
	}
	return kube.NewClusterDNS(d.kubernetes).Address(ctx)
}
