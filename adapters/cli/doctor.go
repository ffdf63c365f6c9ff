package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/doctor"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

func doctorCommand() *cobra.Command {
	var pod, serviceAccount string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the account, the cluster and the NodePools without changing anything",
		Example: `  karpenter-upcloud doctor
  karpenter-upcloud doctor --pod shop/web-7d9c5b6f4-x2k8p`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	upCloud := addUpCloudFlags(cmd)
	connect := addKubeFlags(cmd)
	cmd.Flags().StringVar(&pod, "pod", "", "explain why this pod, NAMESPACE/NAME, has no node")
	cmd.Flags().StringVar(&serviceAccount, "service-account", "karpenter/karpenter-upcloud", "the controller's ServiceAccount, as NAMESPACE/NAME")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := upCloud.open(cmd, false); err != nil {
			return err
		}
		cluster, err := connect()
		if err != nil && (pod != "" || !errors.Is(err, dependencies.ErrNoCluster)) {
			return err
		}
		config := doctor.Config{Config: upCloud.previewConfig(cluster), UpCloud: upCloud.client, ServiceAccount: namespaced(serviceAccount)}
		stop := showProgress(cmd.ErrOrStderr(), "Checking")
		var list advice.Findings
		if pod == "" {
			list = doctor.Check(cmd.Context(), config)
		} else {
			list = doctor.CheckPod(cmd.Context(), config, namespaced(pod))
		}
		stop()
		return withFindings(list.AnyFailed(), output.print(cmd, list, func(p *textOutput) { p.findings(list) }))
	}
	return cmd
}

func namespaced(text string) types.NamespacedName {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Namespace: corev1.NamespaceDefault, Name: text}
}

func (p *textOutput) findings(list advice.Findings) {
	for _, f := range list {
		p.row(f.Status, f.Check, f.Detail)
		if f.Fix != "" {
			p.row("", "", "Fix: "+f.Fix)
		}
	}
}
