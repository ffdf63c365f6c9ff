package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/plans"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func plansCommand() *cobra.Command {
	var query plans.Query
	var poolFile, minMemory string
	cmd := &cobra.Command{
		Use:   "plans",
		Short: "List plans with their allocatable resources and total prices",
		Example: `  karpenter-upcloud plans --min-cpu 4 --sort price-per-cpu
  karpenter-upcloud plans --gpu
  karpenter-upcloud plans --pool deploy/examples/general.yaml`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	prices := addPriceFlags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&query.Families, "family", nil, "only these families, such as STARTER,CLOUDNATIVE")
	flags.Float64Var(&query.MinCPU, "min-cpu", 0, "the minimum allocatable CPU, in cores")
	flags.StringVar(&minMemory, "min-memory", "0", "the minimum allocatable memory, such as 8Gi")
	flags.Float64Var(&query.MaxPerHour, "max-price", 0, "the maximum price per hour in whole currency units, such as 0.05 for 0.0500 EUR/hour")
	flags.BoolVar(&query.GPU, "gpu", false, "only plans with a GPU")
	flags.BoolVar(&query.Discontinued, "discontinued", false, "list discontinued plans too")
	flags.StringVar(&query.Sort, "sort", "price", "one of "+strings.Join(plans.SortKeys(), ", "))
	flags.StringVar(&poolFile, "pool", "", "only plans that the NodePools in this file or directory allow, with the disks of their UpCloudNodeClasses")
	completeFlag(cmd, "sort", plans.SortKeys()...)
	completeFlag(cmd, "family", string(plan.Starter), string(plan.CloudNative), string(plan.Premium), string(plan.GPU))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		memory, err := resource.ParseQuantity(minMemory)
		query.MinMemory = memory.Value()
		if err != nil || query.MinMemory != 0 && query.MinMemory < capacity.MiB {
			return fmt.Errorf("--min-memory %q is not a valid size; write it with a unit, such as 8Gi", minMemory)
		}
		if poolFile != "" {
			query.Pools, err = manifest.Read([]string{poolFile}, cmd.InOrStdin())
			if err != nil {
				return err
			}
		}
		source, err := prices.open(cmd)
		if err != nil {
			return err
		}
		list, err := plans.List(cmd.Context(), source, query)
		if err != nil {
			return err
		}
		if len(list.Plans) == 0 {
			printNotice(cmd, "No plan matches.")
		}
		return withFindings(len(list.Plans) == 0, output.print(cmd, list, func(p *textOutput) { p.plans(list) }))
	}
	return cmd
}

func (p *textOutput) plans(list plans.Table) {
	p.row("PLAN", "CPU", "MEMORY", "DISK", "GPU", list.Currency+"/HOUR", list.Currency+"/MONTH", "STOCK")
	for _, row := range list.Plans {
		gpu := "-"
		if row.GPUs > 0 {
			gpu = fmt.Sprintf("%d x %s", row.GPUs, row.GPUModel)
		}
		p.row(row.Name, fmt.Sprintf("%.2f", row.CPU), fmt.Sprintf("%.1f GiB", row.MemoryGiB), fmt.Sprintf("%d GB %s", row.DiskGB, row.DiskTier),
			gpu, pricing.Hourly(row.PerHour), pricing.Total(row.PerMonth), row.Availability)
	}
}
