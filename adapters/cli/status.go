package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/cleanup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/status"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

const (
	watchInterval = 3 * time.Second
	// orphansMaxAge keeps --watch from listing the account every few seconds.
	orphansMaxAge = 30 * time.Second
	// optInMaxAge keeps it from simulating the cluster all the time.
	optInMaxAge = 5 * time.Minute
	barWidth    = 20
	clearScreen = "\x1b[H\x1b[2J"
)

func statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, what they cost and what happens next to each",
		Example: `  karpenter-upcloud status
  karpenter-upcloud status --watch`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	upCloud := addUpCloudFlags(cmd)
	connect := addKubeFlags(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "refresh the output until interrupted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := connect()
		err = cmp.Or(err, upCloud.open(cmd, false))
		if err != nil {
			return err
		}
		source := openForQuota(cmd, upCloud)
		var slow slowStatus
		for ctx := cmd.Context(); ; {
			slow.refresh(cmd, upCloud, cluster)
			err := showStatus(cmd, output, cluster, source, slow, watch)
			if !watch {
				return asFailure(err)
			} else if err != nil && ctx.Err() == nil {
				printNotice(cmd, "%v", err)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(watchInterval):
			}
		}
	}
	return cmd
}

// slowStatus is the part of the status that is not read again at each refresh.
type slowStatus struct {
	orphans                    []cleanup.Row
	optIn                      *preview.OptIn
	orphansReadAt, optInReadAt time.Time
}

func (s *slowStatus) refresh(cmd *cobra.Command, upCloud *upcloudFlags, cluster *connection.Cluster) {
	if time.Since(s.orphansReadAt) > orphansMaxAge {
		s.orphans = readOrphans(cmd, upCloud, cluster)
		s.orphansReadAt = time.Now()
	}
	if time.Since(s.optInReadAt) < optInMaxAge || upCloud.client == nil || upCloud.settings.ClusterID == "" {
		return
	}
	var err error
	s.optIn, err = preview.FindOptIn(cmd.Context(), upCloud.previewConfig(cluster))
	s.optInReadAt = time.Now()
	if err != nil {
		printNotice(cmd, "What rebalancing would save is not shown: %v", err)
	}
}

// openForQuota returns nil, and prints the reason, if the quota cannot be shown.
func openForQuota(cmd *cobra.Command, upCloud *upcloudFlags) *prices.Source {
	if upCloud.client == nil {
		printNotice(cmd, "Set UPCLOUD_TOKEN to see the quota, the currency, the servers that have no NodeClaim, and what rebalancing would save.")
		return nil
	}
	source, err := dependencies.ReadPrices(cmd.Context(), upCloud.priceOptions())
	if err != nil {
		printNotice(cmd, "The quota is not shown: %v", err)
	}
	return source
}

// readOrphans prints the reason if they cannot be shown. openForQuota has reported a missing token.
func readOrphans(cmd *cobra.Command, upCloud *upcloudFlags, cluster *connection.Cluster) []cleanup.Row {
	id := upCloud.settings.ClusterID
	if upCloud.client == nil {
		return nil
	}
	if id == "" {
		printNotice(cmd, "Set UPCLOUD_KUBERNETES_CLUSTER_ID to see the servers that have no NodeClaim, and what rebalancing would save.")
		return nil
	}
	found, err := cleanup.InspectOrphans(cmd.Context(), cleanup.Config{ClusterID: id, Clusters: upCloud.client, Cleaner: dependencies.Cleaner(upCloud.client, id), Cluster: cluster})
	if err != nil {
		printNotice(cmd, "Servers that have no NodeClaim are not shown: %v", err)
	}
	return found.Rows
}

func showStatus(cmd *cobra.Command, output *format, cluster *connection.Cluster, source *prices.Source, slow slowStatus, watch bool) error {
	var limits quota.Levels
	var currency string
	if source != nil {
		source.Quota().Recheck(cmd.Context())
		limits = source.Quota().Levels()
		currency = source.Currency()
	}
	o, err := status.Read(cmd.Context(), cluster, limits)
	if err != nil {
		return err
	}
	o.Currency = currency
	o.AddOrphans(slow.orphans)
	o.OptIn = slow.optIn
	switch {
	case watch && *output == "yaml":
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), "---")
	case watch && *output == "table" && isTerminal(cmd.OutOrStdout()):
		_, _ = fmt.Fprint(cmd.OutOrStdout(), clearScreen)
	}
	return output.print(cmd, o, func(p *textOutput) { p.overview(o) })
}

func (p *textOutput) overview(o *status.Overview) {
	p.row("POOL", "NODE", "PLAN", "STATUS", "AGE", "PODS", "CPU", "MEMORY", cmp.Or(o.Currency, "PRICE")+"/HOUR", "PAID UNTIL", "NEXT")
	pods := 0
	for _, n := range o.Nodes {
		paidUntil := "-"
		pods += n.Pods
		if !n.PaidUntil.IsZero() {
			paidUntil = n.PaidUntil.Local().Format(time.TimeOnly)
		}
		p.row(cmp.Or(n.Pool, "-"), n.Name, cmp.Or(n.Plan, "-"), n.Status, duration.HumanDuration(time.Since(n.Created)), n.Pods, percent(n.CPU), percent(n.Memory), pricing.Hourly(n.PerHour), paidUntil, n.Next)
	}
	for _, orphan := range o.Orphans {
		p.row("-", orphan.Name, cmp.Or(orphan.Plan, "-"), "Orphan", "-", "-", "-", "-", pricing.Hourly(orphan.PerHour), "-", "a billed "+orphan.Kind+" with no NodeClaim; see cleanup --orphans")
	}
	p.row("total", advice.Counted(len(o.Nodes), "node"), "", "", "", pods, "", "", pricing.Hourly(o.PerHour), "", advice.Counted(o.PendingPods, "pod")+" pending")
	p.line("")
	for _, limit := range o.Quota {
		p.row(limit.Name, bar(float64(limit.Used), float64(limit.Allowed)), fmt.Sprintf("%d of %s", limit.Used, limit.Name.Format(limit.Allowed)))
	}
	for _, limit := range o.SpendLimits {
		p.row("spend of "+cmp.Or(limit.Pool, "the cluster"), bar(limit.Used, limit.Limit),
			fmt.Sprintf("%s of %s%s/hour", pricing.Hourly(limit.Used), pricing.Hourly(limit.Limit), strings.TrimRight(" "+o.Currency, " ")))
	}
	for _, warning := range o.Warnings {
		p.line("Warning: %s", warning)
	}
	p.optIn(o.OptIn)
}

func bar(used, allowed float64) string {
	filled := 0
	if used > 0 {
		filled = int(barWidth * min(1, used/allowed))
	}
	return "[" + strings.Repeat("#", filled) + strings.Repeat(".", barWidth-filled) + "]"
}
