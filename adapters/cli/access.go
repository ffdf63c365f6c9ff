package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/market"
)

// account is the flags and variables by which a command reaches UpCloud.
type account struct {
	clusterID string
	settings  config.Settings
	// client is nil where there is no token.
	client *upcloud.Client
}

func (a *account) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.clusterID, "cluster-id", "", "the cluster's UUID (default $UPCLOUD_KUBERNETES_CLUSTER_ID)")
}

// open makes no call. With required set, the token and the cluster must both be named.
func (a *account) open(cmd *cobra.Command, required bool) (err error) {
	load := config.LoadOptional
	if required {
		load = config.Load
	}
	a.settings, err = load(func(name string) string {
		if name == "UPCLOUD_KUBERNETES_CLUSTER_ID" && a.clusterID != "" {
			return a.clusterID
		}
		return os.Getenv(name)
	})
	if err == nil && a.settings.Token != nil {
		a.client, err = upcloud.NewClient(upcloud.Config{
			URL: a.settings.APIURL, Token: a.settings.Token, UserAgent: "karpenter-upcloud/" + cmd.Root().Annotations[versionKey], Tracer: telemetry.Off{}, Meter: telemetry.Off{},
		})
	}
	return err
}

func (a *account) source() market.Source {
	return market.Source{Client: a.client, Cluster: a.settings.ClusterID, Reserve: a.settings.QuotaReserve, Tracer: telemetry.Off{}}
}

// priceList is the flags of the commands that need plans and prices, but no account.
type priceList struct {
	account

	file, zone string
}

func (p *priceList) addFlags(cmd *cobra.Command) {
	p.account.addFlags(cmd)
	cmd.Flags().StringVar(&p.file, "catalog", "", "a JSON file of plans and prices (default: live with a token, else a built-in sample)")
	cmd.Flags().StringVar(&p.zone, "zone", "", "the zone to price (default: the cluster's, else fi-hel2)")
}

func (p *priceList) open(cmd *cobra.Command) (*market.Market, error) {
	if err := p.account.open(cmd, false); err != nil {
		return nil, err
	}
	source := p.source()
	source.File, source.Zone = p.file, p.zone
	defer showProgress(cmd.ErrOrStderr(), "Reading plans and prices")()
	m, err := market.Open(cmd.Context(), source)
	switch {
	case err != nil && p.file != "":
		return nil, err
	case err != nil:
		return nil, asFailure(err)
	}
	say(cmd, "%s", m.Origin)
	return m, nil
}

// readManifests gives up at an interrupt, as a read of standard input would not.
func readManifests(cmd *cobra.Command, paths []string) (*manifest.Set, error) {
	var set *manifest.Set
	done := make(chan error, 1)
	go func() {
		var err error
		set, err = manifest.Read(paths, cmd.InOrStdin())
		done <- err
	}()
	select {
	case err := <-done:
		return set, err
	case <-cmd.Context().Done():
		return nil, failure{errors.New("interrupted")}
	}
}

var errNoCluster = errors.New("no Kubernetes cluster is named; set KUBECONFIG or --kubeconfig")

// kubeFlags is kubectl's own.
type kubeFlags struct{ kubeconfig, context string }

func (k *kubeFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&k.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, else ~/.kube/config)")
	cmd.Flags().StringVar(&k.context, "context", "", "the kubeconfig's context (default: its current one)")
}

// connect makes no call.
func (k *kubeFlags) connect() (*connection.Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and --context", err)
	}
	return connection.Open(config)
}

// confirm takes anything but a yes, and the end of input too, for a no.
func confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	cmd.PrintErr(question + " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	cmd.PrintErrln()
	return failure{errors.New("nothing was changed; answer yes, or pass --yes")}
}
