package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/cleanup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func cleanupCommand() *cobra.Command {
	var yes, onlyOrphans bool
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "List the servers and root disks that a cluster has left behind, and delete them after confirmation",
		Example: `  karpenter-upcloud cleanup --cluster-id UUID
  karpenter-upcloud cleanup --cluster-id UUID --yes
  karpenter-upcloud cleanup --orphans`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	upCloud := addUpCloudFlags(cmd)
	connect := addKubeFlags(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&onlyOrphans, "orphans", false, "in a running cluster, delete only what has no NodeClaim and no Ready Node")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := upCloud.open(cmd, true); err != nil {
			return err
		}
		config := cleanup.Config{ClusterID: upCloud.settings.ClusterID, Clusters: upCloud.client, Cleaner: dependencies.Cleaner(upCloud.client, upCloud.settings.ClusterID)}
		config.Cluster, config.ClusterErr = connect()
		inspect := cleanup.Inspect
		if onlyOrphans {
			inspect = cleanup.InspectOrphans
		}
		found, err := inspect(cmd.Context(), config)
		if err != nil {
			return failure{err}
		}
		err = output.print(cmd, found.Rows, func(p *textOutput) { p.leftovers(found, onlyOrphans) })
		err = cmp.Or(err, reportIdentity(cmd, config.ClusterID, found.Identity))
		if err != nil || len(found.Rows) == 0 {
			return err
		}
		if found.Refusal != nil {
			return failure{found.Refusal}
		}
		if err := confirm(cmd, yes, "Delete all of these that are not in use? Data volumes are kept."); err != nil {
			return err
		}
		stop := showProgress(cmd.ErrOrStderr(), "Stopping and deleting")
		err = cleanup.Delete(cmd.Context(), config.Cleaner, found.Leftovers)
		stop()
		if err != nil {
			return failure{err}
		}
		printNotice(cmd, "Deleted %s.", advice.Counted(len(found.Leftovers), "resource"))
		return nil
	}
	return cmd
}

// reportIdentity fails only for an ID that looks mistyped, because the ID of a deleted cluster is unknown too.
func reportIdentity(cmd *cobra.Command, id cluster.ID, identity cleanup.Identity) error {
	if identity.Unknown {
		printNotice(cmd, "Cluster %s is unknown: it has been deleted, its ID is mistyped, or this token cannot see it.", id)
	}
	for _, other := range slices.Sorted(maps.Keys(identity.Others)) {
		printNotice(cmd, "Another cluster, %s, has %s of Karpenter. They are not touched.", other, advice.Counted(identity.Others[other], "server"))
	}
	if identity.Meant != "" {
		return failure{fmt.Errorf("did you mean --cluster-id %s?", identity.Meant)}
	}
	return nil
}

func (p *textOutput) leftovers(found cleanup.Inspection, onlyOrphans bool) {
	switch {
	case len(found.Rows) > 0:
		p.leftoverRows(found.Rows)
	case len(found.Identity.Others) > 0:
		p.line("No server or root disk has this cluster ID.")
	case onlyOrphans:
		p.line("Every server and root disk has a NodeClaim.")
	default:
		p.line("Nothing is left.")
	}
}

func (p *textOutput) leftoverRows(rows []cleanup.Row) {
	p.row("KIND", "NAME", "UUID", "PLAN", cmp.Or(rows[0].Currency, "PRICE")+"/HOUR", "IN USE")
	total := 0.0
	for _, r := range rows {
		total += r.PerHour
		p.row(r.Kind, r.Name, r.UUID, cmp.Or(r.Plan, "-"), pricing.Hourly(r.PerHour), map[bool]string{true: "yes", false: "no"}[r.InUse])
	}
	p.row("total", "", "", "", pricing.Hourly(total), "")
}
