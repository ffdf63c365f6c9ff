package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/connection"
)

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
