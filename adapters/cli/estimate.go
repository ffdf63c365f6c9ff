package cli

import (
	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/estimate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func estimateCommand() *cobra.Command {
	var atMaximum bool
	cmd := &cobra.Command{
		Use:   "estimate FILE|DIR|-...",
		Short: "Estimate the nodes that workloads need and their cost, without a cluster",
		Example: `  karpenter-upcloud estimate app.yaml
  helm template shop ./chart | karpenter-upcloud estimate - pools.yaml
  kubectl get deployments,statefulsets,daemonsets -A -o yaml | karpenter-upcloud estimate -`,
		Args: needsFiles,
	}
	output := addOutputFlag(cmd)
	prices := addPriceFlags(cmd)
	cmd.Flags().BoolVar(&atMaximum, "max-replicas", false, "price each autoscaler at its maximum")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		set, err := manifest.Read(args, cmd.InOrStdin())
		if err != nil {
			return err
		}
		source, err := prices.open(cmd)
		if err != nil {
			return err
		}
		stop := showProgress(cmd.ErrOrStderr(), "Scheduling")
		e, err := estimate.Make(cmd.Context(), set, source, atMaximum)
		stop()
		if err != nil {
			return failure{err}
		}
		return withFindings(len(e.Unplaced)+len(e.OverQuota)+len(e.OverSpendLimit) > 0, output.print(cmd, e, func(p *textOutput) { p.estimate(e) }))
	}
	return cmd
}

func (p *textOutput) estimate(e *estimate.Estimate) {
	p.row("POOL", "PLAN", "NODES", "PODS", "CPU", "MEMORY", e.Currency+"/HOUR", e.Currency+"/MONTH")
	nodes := 0
	pods := 0
	for _, g := range e.Nodes {
		nodes += g.Count
		pods += g.Pods
		p.row(g.Pool, g.Plan, g.Count, g.Pods, percent(g.CPU), percent(g.Memory), pricing.Hourly(g.Cost.PerHour), pricing.Total(g.Cost.PerMonth))
	}
	p.row("total", "", nodes, pods, "", "", pricing.Hourly(e.Cost.PerHour), pricing.Total(e.Cost.PerMonth))
	p.line("")
	p.defaultPoolCost(e)
	switch {
	case !e.QuotaKnown:
		p.line("The account's quota was not checked.")
	case len(e.OverQuota) == 0:
		p.line("It fits the account's quota.")
	}
	if e.Elsewhere > 0 {
		p.line("Not counted: %s that must not run on Karpenter's nodes.", advice.Counted(e.Elsewhere, "pod"))
	}
	if e.NodeCap > 0 {
		p.line("That is more than the %d nodes that the control plane's plan supports.", e.NodeCap)
	}
	for _, note := range e.Notes {
		p.line("%s", note)
	}
	for _, warning := range e.Warnings {
		p.row(warning.Severity, warning.Error())
	}
	p.rows("error", "Over quota: ", e.OverQuota)
	p.rows("error", "Over the spend limit: ", e.OverSpendLimit)
	for _, u := range e.Unplaced {
		p.row("error", "No node for "+advice.Counted(u.Pods, "pod")+" of "+u.Workload+": "+u.Reason)
	}
}

func (p *textOutput) defaultPoolCost(e *estimate.Estimate) {
	switch {
	case e.DefaultPools:
		p.line("No NodePool was given, so this is the default NodePool, without its limits.")
	case e.DefaultCost == nil:
	case e.DefaultCost.PerMonth < e.Cost.PerMonth:
		saving := e.Cost.PerMonth - e.DefaultCost.PerMonth
		p.line("The default NodePool would cost %s %s/month, which saves %s %s/month (%s).",
			pricing.Total(e.DefaultCost.PerMonth), e.Currency, pricing.Total(saving), e.Currency, percent(saving/e.Cost.PerMonth))
	default:
		p.line("The default NodePool would not be cheaper.")
	}
}
