package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
)

// upcloudFlags holds the flags and variables that a command uses to connect to UpCloud.
type upcloudFlags struct {
	clusterID string
	settings  config.Settings
	// client is nil if there is no token.
	client *upcloud.Client
}

func addUpCloudFlags(cmd *cobra.Command) *upcloudFlags {
	f := &upcloudFlags{}
	cmd.Flags().StringVar(&f.clusterID, "cluster-id", "", "the cluster's UUID (default $UPCLOUD_KUBERNETES_CLUSTER_ID)")
	return f
}

// open makes no API call. If required is true, the token and the cluster ID must both be set.
func (f *upcloudFlags) open(cmd *cobra.Command, required bool) (err error) {
	load := config.LoadOptional
	if required {
		load = config.Load
	}
	f.settings, err = load(func(name string) string {
		if name == "UPCLOUD_KUBERNETES_CLUSTER_ID" && f.clusterID != "" {
			return f.clusterID
		}
		return os.Getenv(name)
	})
	if err == nil && f.settings.Token != nil {
		f.client, err = dependencies.UpCloud(f.settings, cmd.Root().Annotations[versionKey])
	}
	return err
}

func (f *upcloudFlags) priceOptions() dependencies.PriceOptions {
	return dependencies.PriceOptions{Client: f.client, Cluster: f.settings.ClusterID, Reserve: f.settings.QuotaReserve}
}

// priceFlags holds the flags of the commands that need plans and prices, but no account.
type priceFlags struct {
	*upcloudFlags

	file, zone string
	// zoneOfNodes is used if neither a flag nor UpCloud gives the zone.
	zoneOfNodes string
}

func addPriceFlags(cmd *cobra.Command) *priceFlags {
	f := &priceFlags{upcloudFlags: addUpCloudFlags(cmd)}
	cmd.Flags().StringVar(&f.file, "catalog", "", "a JSON file of plans and prices (default: live with a token, else a built-in sample)")
	cmd.Flags().StringVar(&f.zone, "zone", "", "the zone to price (default: the cluster's, else fi-hel2)")
	return f
}

func (f *priceFlags) open(cmd *cobra.Command) (*prices.Source, error) {
	if err := f.upcloudFlags.open(cmd, false); err != nil {
		return nil, err
	}
	options := f.priceOptions()
	options.File = f.file
	options.Zone = f.zone
	if f.file != "" || f.client == nil || f.settings.ClusterID == "" {
		options.Zone = cmp.Or(f.zone, f.zoneOfNodes)
	}
	defer showProgress(cmd.ErrOrStderr(), "Reading plans and prices")()
	source, err := dependencies.ReadPrices(cmd.Context(), options)
	if err != nil && f.file != "" {
		return nil, err
	} else if err != nil {
		return nil, failure{err}
	}
	source.SpendLimit = f.settings.SpendLimit
	printNotice(cmd, "%s", source.Origin)
	return source, nil
}

// addKubeFlags adds the flags that work as in kubectl.
func addKubeFlags(cmd *cobra.Command) (connect func() (*connection.Cluster, error)) {
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, else ~/.kube/config)")
	contextName := cmd.Flags().String("context", "", "the kubeconfig's context (default: its current one)")
	return func() (*connection.Cluster, error) { return dependencies.Kubernetes(*kubeconfig, *contextName) }
}
