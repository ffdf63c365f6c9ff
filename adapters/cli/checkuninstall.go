package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

const uninstallSteps = `only the running controller can delete their servers, so remove them first:
  kubectl delete nodepools --all
  kubectl delete nodeclaims --all
  kubectl delete upcloudnodeclasses --all
then uninstall again; to keep the release instead, run helm rollback to its current revision`

func checkUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check-uninstall",
		Short:   "Fail while NodeClaims or NodePools exist; the chart runs this before it is uninstalled",
		Example: "  karpenter-upcloud check-uninstall",
		Args:    cobra.NoArgs,
	}
	connect := addKubeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := connect()
		if err != nil {
			return err
		}
		// A NodePool could launch a server after this check and before the controller stops.
		pools, poolsErr := kube.ListNodePools(cmd.Context(), cluster)
		claims, err := kube.ListNodeClaims(cmd.Context(), cluster)
		err = cmp.Or(err, poolsErr)
		if err == nil && len(claims)+len(pools) > 0 {
			err = fmt.Errorf("the cluster has %s and %s\n%s", advice.Counted(len(claims), "NodeClaim"), advice.Counted(len(pools), "NodePool"), uninstallSteps)
		}
		return asFailure(err)
	}
	return cmd
}
