package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/savings"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func savingsCommand() *cobra.Command {
	var manifests bool
	cmd := &cobra.Command{
		Use:   "savings",
		Short: "Compare today's node groups with the nodes that Karpenter would run, without installing or changing anything",
		Example: `  karpenter-upcloud savings
  karpenter-upcloud savings --manifests > pools.yaml`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	prices := addPriceFlags(cmd)
	connect := addKubeFlags(cmd)
	cmd.Flags().BoolVar(&manifests, "manifests", false, "print the UpCloudNodeClass and the NodePools that take the place of the node groups")
	cmd.MarkFlagsMutuallyExclusive("manifests", "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := compare(cmd, connect, prices)
		if err != nil {
			return err
		}
		if !manifests {
			return output.print(cmd, result, func(p *textOutput) { p.savings(result) })
		}
		for _, warning := range result.Warnings {
			printNotice(cmd, "Warning: %s", warning)
		}
		text, err := result.Manifests()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return asFailure(err)
	}
	return cmd
}

func compare(cmd *cobra.Command, connect func() (*connection.Cluster, error), prices *priceFlags) (*savings.Savings, error) {
	cluster, err := connect()
	if err != nil {
		return nil, err
	}
	today, err := savings.ReadCluster(cmd.Context(), cluster)
	if err != nil {
		return nil, failure{err}
	}
	prices.zoneOfNodes = today.Zone()
	source, err := prices.open(cmd)
	if err != nil {
		return nil, err
	}
	defer showProgress(cmd.ErrOrStderr(), "Scheduling")()
	var groups []nodegroup.Group
	if id := prices.settings.ClusterID; prices.client != nil && id != "" {
		groups, err = prices.client.ListNodeGroups(cmd.Context(), id)
		if err != nil {
			return nil, failure{advice.Advise(err, "check the token and the cluster ID, or unset the cluster ID to guess the plans")}
		}
	}
	result, err := savings.Compare(cmd.Context(), today, groups, source)
	return result, asFailure(err)
}

func (p *textOutput) savings(s *savings.Savings) {
	p.fleet("TODAY", s.Today, s.Currency)
	p.fleet("WITH KARPENTER", s.After, s.Currency)
	if s.Saves {
		p.line("Karpenter would save %s %s/month (%s).", pricing.Total(s.PerMonth), s.Currency, percent(s.PerMonth/s.Today.Cost.PerMonth))
	} else {
		p.line("There is nothing to save on these pods: %s %s/month today, and %s with Karpenter.",
			pricing.Total(s.Today.Cost.PerMonth), s.Currency, pricing.Total(s.After.Cost.PerMonth))
	}
	if len(s.Keep) > 0 {
		p.line("Keep these nodes of the node groups: %s.", strings.Join(s.Keep, ", "))
	}
	for _, stay := range s.MustStay {
		p.line("Stays on a node group: %s, because %s.", stay.Pod, stay.Reason)
	}
	p.rows("warning", "", s.Warnings)
}

func (p *textOutput) fleet(title string, f savings.Fleet, currency string) {
	p.row(title, "PLAN", "NODES", currency+"/HOUR", currency+"/MONTH")
	nodes := 0
	for _, row := range f.Nodes {
		nodes += row.Count
		p.row(row.Kind+" "+row.Name, row.Plan, row.Count, pricing.Hourly(row.Cost.PerHour), pricing.Total(row.Cost.PerMonth))
	}
	p.row("total", "", nodes, pricing.Hourly(f.Cost.PerHour), pricing.Total(f.Cost.PerMonth))
	p.line("")
}
