package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func previewCommand() *cobra.Command {
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "preview [FILE|DIR|-...]",
		Short: "Show which nodes an edit would replace, and the cost afterwards, without changing anything",
		Long: `Show which nodes edited NodePools, UpCloudNodeClasses or Helm values would replace, and the cost afterwards.
With no file, show what rebalancing and consolidation would do. Nothing is changed.`,
		Example: `  karpenter-upcloud preview
  karpenter-upcloud preview --exit-code pools/
  karpenter-upcloud preview values.yaml`,
	}
	output := addOutputFlag(cmd)
	upCloud := addUpCloudFlags(cmd)
	connect := addKubeFlags(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "fail if any node would be replaced")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		edits, err := readEdits(cmd, args)
		if err != nil {
			return err
		}
		cluster, err := connect()
		err = cmp.Or(err, upCloud.open(cmd, true))
		if err != nil {
			return err
		}
		upCloud.settings = edits.ApplyTo(upCloud.settings)
		stop := showProgress(cmd.ErrOrStderr(), "Simulating")
		result, err := preview.Make(cmd.Context(), upCloud.previewConfig(cluster), edits)
		stop()
		if err != nil {
			return failure{err}
		}
		failed := result.Incomplete || len(result.OverQuota) > 0 || exitCode && result.Replaced() > 0
		return withFindings(failed, output.print(cmd, result, func(p *textOutput) { p.preview(result) }))
	}
	return cmd
}

func (f *upcloudFlags) previewConfig(cluster *connection.Cluster) preview.Config {
	config := preview.Config{Settings: f.settings, Cluster: cluster}
	config.Catalog, config.Resolver = dependencies.ControllerCatalog(f.client, f.settings, cluster)
	return config
}

func readEdits(cmd *cobra.Command, paths []string) (validate.Edits, error) {
	if len(paths) == 0 {
		return validate.Edits{}, nil
	}
	set, err := manifest.Read(paths, cmd.InOrStdin())
	if err != nil {
		return validate.Edits{}, err
	}
	edits, err := validate.LoadEdits(cmd.Context(), set)
	if err == nil && edits.IsEmpty() {
		err = errors.New("the input contains no NodePool, UpCloudNodeClass or values of this chart; check the paths")
	}
	return edits, asFailure(err)
}

func (p *textOutput) preview(result *preview.Preview) {
	if len(result.Nodes) > 0 {
		p.previewNodes(result)
	}
	p.row("POOL", "NODES", result.Currency+"/HOUR", "BUDGET ROUNDS")
	total := result.Total()
	total.Name = "total"
	for _, pool := range append(slices.Clone(result.Pools), total) {
		p.row(cmp.Or(pool.Name, "-"), fmt.Sprint(pool.NodesBefore, " -> ", pool.NodesAfter), pricing.Hourly(pool.PerHourBefore)+" -> "+pricing.Hourly(pool.PerHourAfter), pool.Rounds)
	}
	p.line("")
	p.previewSummary(result)
	p.rows("warning", "", result.Warnings)
	p.rows("error", "Over quota: ", result.OverQuota)
	if result.Incomplete {
		p.row("error", "The simulation ran out of time, so more nodes may be replaced. All drifted nodes are listed.")
	}
	p.optIn(result.OptIn)
}

func (p *textOutput) previewNodes(result *preview.Preview) {
	p.row("POOL", "NODE", "PLAN", "WHY")
	for _, node := range result.Nodes {
		p.row(cmp.Or(node.Pool, "-"), node.Name, node.Plan, node.Cause)
		if node.Blocked != "" {
			p.row("", "", "", "Blocked: "+node.Blocked)
		}
		for _, workload := range node.Workloads {
			p.row("", "", "", "  "+workload.Name+": "+strings.Join(marksOf(workload), ", "))
		}
	}
	p.line("")
	for _, added := range result.NewNodes {
		p.line("New in %s: %d × %s", added.Pool, added.Count, added.Plan)
	}
	if len(result.NewNodes) > 0 {
		p.line("")
	}
}

func marksOf(workload simulation.Workload) []string {
	marks := []string{advice.Counted(workload.Pods, "pod")}
	if workload.HasVolume {
		marks = append(marks, "has a volume")
	}
	if workload.IsOnlyReplica {
		marks = append(marks, "the only replica")
	}
	if workload.DoNotDisrupt {
		marks = append(marks, "do-not-disrupt")
	}
	for _, name := range workload.BlockingPDBs {
		marks = append(marks, "blocked by PDB "+name)
	}
	return marks
}

func (p *textOutput) previewSummary(result *preview.Preview) {
	if result.Replaced() == 0 {
		p.line("No node would be replaced.")
		return
	}
	summary := advice.Counted(result.Replaced(), "node") + " would be replaced."
	if result.PerHourBefore > 0 {
		summary += fmt.Sprintf(" The fleet would then cost %.2f times as much.", result.PerHourAfter/result.PerHourBefore)
	}
	p.line("%s", summary)
	switch {
	case slices.ContainsFunc(result.Nodes, func(node simulation.Node) bool { return node.Blocked != "" }):
		p.line("A blocked node stays until that cause is gone. The cost and the quota of its replacement are not counted.")
	case !result.QuotaKnown:
		p.line("The account's quota was not checked.")
	case len(result.OverQuota) == 0:
		p.line("The account's quota leaves room.")
	}
}

func (p *textOutput) optIn(o *preview.OptIn) {
	if o != nil {
		p.line("Not opted in: %s.", o.Saving())
		p.line("To opt in: %s", o.Command())
	}
}
