package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// needsFiles is cobra.MinimumNArgs(1) with a message that says what to do.
func needsFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("no input was given; pass files, directories, or - for standard input")
	}
	return nil
}

func validateCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "validate FILE|DIR|-...",
		Short: "Find mistakes in NodePools, UpCloudNodeClasses and Helm values, without a cluster",
		Example: `  karpenter-upcloud validate --strict pools/ values.yaml
  kubectl get nodepools,upcloudnodeclasses -o yaml | karpenter-upcloud validate -`,
		Args: needsFiles,
	}
	output := addOutputFlag(cmd)
	prices := addPriceFlags(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		set, err := manifest.Read(args, cmd.InOrStdin())
		if err != nil {
			return err
		}
		source, err := prices.open(cmd)
		if err != nil {
			return err
		}
		report := validate.Check(cmd.Context(), set, source)
		if report.Checked == 0 && len(report.Problems) == 0 {
			return failure{errors.New("the input contains no NodePool, UpCloudNodeClass or values of this chart; check the paths")}
		}
		count := lo.CountValuesBy(report.Problems, func(p manifest.Problem) manifest.Severity { return p.Severity })
		err = output.print(cmd, report, func(p *textOutput) {
			for _, problem := range report.Problems {
				p.row(problem.Severity, fmt.Sprintf("%s:%d %s", problem.File, problem.Line, strings.TrimSpace(problem.Object+" "+problem.Field)))
				p.row("", problem.Message)
				p.row("", "Fix: "+problem.Fix)
			}
		})
		printNotice(cmd, "%s checked: %s, %s.", advice.Counted(report.Checked, "document"), advice.Counted(count[manifest.Error], "error"), advice.Counted(count[manifest.Warning], "warning"))
		return withFindings(count[manifest.Error] > 0 || strict && count[manifest.Warning] > 0, err)
	}
	return cmd
}
