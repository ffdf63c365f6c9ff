package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/samplecatalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/report"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

const description = `Says what a load would cost on UpCloud, and what would happen to its pods. It runs the real controller and
Kubernetes' own scheduler in virtual time, on a simulated UpCloud. It needs no account and no cluster.

TRACE is a CSV file, - for standard input, or one of the built-in loads: web, ci and batch. Its columns:
  start, end   seconds
  cpu, memory  the pod's requests, in millicores and MiB
  kind         replica: one replica of the Deployment "name", from start to end
               job: needs end - start seconds of running, and starts again if it is evicted
  name

Policies:
  default      this provider, with the NodePools as they are
  stock        Karpenter without this provider's packing, paid hour and protection
  stock-30m    the same, with consolidateAfter: 30m
  node-group   the same, on one plan and with consolidateAfter: 10m, much like Cluster Autoscaler`

const examples = `  upcloud-simulator batch
  upcloud-simulator --print-trace ci > mine.csv
  upcloud-simulator --manifests nodepools.yaml --chart bill.svg mine.csv
  upcloud-simulator --policy default -o json mine.csv`

var formats = map[string]func(io.Writer, []replay.Result) error{"table": report.Table, "json": report.JSON}

// options holds the flags.
type options struct {
	catalog, policy, format, chart, nodeGroupPlan, logs string
	manifests                                           []string
	seed                                                uint64
	printTrace                                          bool
}

func newCommand() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use: "upcloud-simulator [flags] TRACE", Long: description, Example: examples, Version: version,
		SilenceErrors: true, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one trace: a CSV file, or the built-in web, ci or batch; see --help")
			}
			return o.run(cmd, args[0])
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see --help", err) })
	flags := cmd.Flags()
	flags.StringVar(&o.policy, "policy", "", "run only this policy (default: compare all four)")
	flags.StringArrayVar(&o.manifests, "manifests", nil, "a file or directory with your NodePools, NodeClasses and DaemonSets, or the chart's values; may be repeated")
	flags.StringVar(&o.catalog, "catalog", "", "a JSON file of plans and prices (default: a built-in sample of "+samplecatalog.Date+")")
	flags.StringVar(&o.nodeGroupPlan, "node-group-plan", "", "the plan of node-group (default: the cheapest of 4 cores and 8 GB or more that holds every pod)")
	flags.StringVarP(&o.format, "output", "o", "table", "table or json")
	flags.StringVar(&o.chart, "chart", "", "also draw the fleet and the bill over time, in this SVG file")
	flags.StringVar(&o.logs, "logs", "", "keep the controller's log of each policy in this directory")
	flags.Uint64Var(&o.seed, "seed", 1, "the seed of a built-in load")
	flags.BoolVar(&o.printTrace, "print-trace", false, "print the trace as CSV, and simulate nothing")
	return cmd
}

func (o *options) run(cmd *cobra.Command, source string) error {
	if source == "-" && slices.Contains(o.manifests, "-") {
		return errors.New("standard input is named twice; save the trace or the manifests in a file")
	}
	load, err := o.readTrace(cmd, source)
	if err != nil {
		return err
	}
	if o.printTrace {
		return load.Write(cmd.OutOrStdout())
	}
	requests, err := o.requests(cmd, load)
	if err := cmp.Or(err, o.checkOutputs()); err != nil {
		return err
	}
	o.describe(cmd.ErrOrStderr(), requests)
	results, err := runAll(cmd.Context(), requests, newProgress(cmd.ErrOrStderr(), len(requests)))
	if err != nil {
		return failure{err}
	}
	if err := errors.Join(formats[o.format](cmd.OutOrStdout(), results), o.writeChart(source, results)); err != nil {
		return failure{err}
	}
	for _, warning := range report.Warnings(results) {
		cmd.PrintErrln(printable(warning))
	}
	return nil
}

func (o *options) readTrace(cmd *cobra.Command, source string) (trace.Trace, error) {
	if load, isBuiltIn := trace.Loads[source]; isBuiltIn {
		return load(o.seed), nil
	}
	if cmd.Flags().Changed("seed") {
		return nil, errors.New("--seed is for the built-in loads; leave it out, or name web, ci or batch")
	}
	if source == "-" {
		return trace.Read("stdin", cmd.InOrStdin())
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, fmt.Errorf("%w; name a CSV file, or the built-in web, ci or batch", err)
	}
	defer func() { _ = file.Close() }()
	return trace.Read(source, file)
}

// requests returns one for each policy.
func (o *options) requests(cmd *cobra.Command, load trace.Trace) (requests []replay.Request, err error) {
	policies := replay.Policies
	if o.policy != "" {
		policies = []replay.Policy{replay.Policy(o.policy)}
	}
	if !slices.Contains(replay.Policies, policies[0]) {
		return nil, fmt.Errorf("--policy %q is unknown; use default, stock, stock-30m or node-group", o.policy)
	}
	if o.nodeGroupPlan != "" && !slices.Contains(policies, replay.NodeGroup) {
		return nil, errors.New("--node-group-plan is for the policy node-group; leave it out, or use that policy")
	}
	request := replay.Request{Trace: load}
	request.Catalog, err = o.readCatalog()
	if err != nil {
		return nil, err
	}
	request.Manifests, err = o.readManifests(cmd)
	if err != nil {
		return nil, err
	}
	request.NodeGroupPlan = cmp.Or(o.nodeGroupPlan, replay.PlanForNodeGroup(request.Catalog, load))
	isSold := slices.ContainsFunc(request.Catalog.Plans, func(p upcloudtest.Plan) bool { return p.Name == request.NodeGroupPlan })
	if slices.Contains(policies, replay.NodeGroup) && !isSold {
		return nil, fmt.Errorf("the catalog has no plan %q for node-group; give --node-group-plan one that `karpenter-upcloud plans` lists", request.NodeGroupPlan)
	}
	for _, policy := range policies {
		request.Policy = policy
		if o.logs != "" {
			request.LogPath = filepath.Join(o.logs, string(request.Policy)+".log")
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func (o *options) readCatalog() (*upcloudtest.Catalog, error) {
	if o.catalog == "" {
		return upcloudtest.SampleCatalog(), nil
	}
	return upcloudtest.LoadCatalog(o.catalog)
}

func (o *options) readManifests(cmd *cobra.Command) (replay.Manifests, error) {
	if len(o.manifests) == 0 {
		return replay.Manifests{}, nil
	}
	read, err := cli.ReadManifests(cmd.Context(), o.manifests, cmd.InOrStdin())
	if err == nil && len(read.NodePools)+len(read.NodeClasses)+len(read.DaemonSets)+len(read.LimitRanges) == 0 {
		err = errors.New("the manifests have no NodePool, UpCloudNodeClass or DaemonSet; name the files that do, or set nodePool.enabled in the chart's values")
	}
	manifests := replay.Manifests(read)
	return manifests, cmp.Or(err, manifests.Check())
}

// checkOutputs finds a mistake before the simulation, which takes minutes.
func (o *options) checkOutputs() error {
	if formats[o.format] == nil {
		return fmt.Errorf("--output %q is unknown; use table or json", o.format)
	}
	if o.logs != "" {
		if err := os.MkdirAll(o.logs, 0o750); err != nil {
			return fmt.Errorf("--logs: %w; name a directory that you may write to", err)
		}
	}
	if o.chart == "" {
		return nil
	}
	if !strings.EqualFold(filepath.Ext(o.chart), ".svg") {
		return fmt.Errorf("--chart %q: the chart is an SVG file; end its name with .svg", o.chart)
	}
	if directory, err := os.Stat(filepath.Dir(o.chart)); err != nil || !directory.IsDir() {
		return fmt.Errorf("--chart: there is no directory %q; create it first", filepath.Dir(o.chart))
	}
	if existing, err := os.Stat(o.chart); err == nil && existing.IsDir() {
		return fmt.Errorf("--chart %q is a directory; name a file", o.chart)
	}
	return nil
}

// tinyRequest is more cores and more GiB than most pods request, and fewer millicores and MiB.
const tinyRequest = 64

func (o *options) describe(out io.Writer, requests []replay.Request) {
	last := requests[len(requests)-1]
	prices := cmp.Or(o.catalog, "the built-in sample of "+samplecatalog.Date)
	length := (last.Trace.End() - last.Trace.Start()).Round(time.Second)
	_, _ = fmt.Fprintf(out, "Simulating %s of load, with the %d plans of %s.\n", length, len(last.Catalog.Plans), printable(prices))
	if last.Policy == replay.NodeGroup {
		_, _ = fmt.Fprintf(out, "node-group uses %s, whatever plans the manifests allow. --node-group-plan changes it.\n", printable(last.NodeGroupPlan))
	}
	if !slices.ContainsFunc(last.Trace, func(row trace.Row) bool { return max(row.MilliCPU, row.MemoryMiB) > tinyRequest }) {
		_, _ = fmt.Fprintln(out, "Every request is very small. Check that cpu is in millicores, and memory in MiB.")
	}
}

func (o *options) writeChart(source string, results []replay.Result) error {
	if o.chart == "" {
		return nil
	}
	var svg bytes.Buffer
	if err := report.Chart(&svg, "The fleet and the bill of "+printable(filepath.Base(source)), results); err != nil {
		return err
	}
	return os.WriteFile(o.chart, svg.Bytes(), 0o644) //nolint:gosec // A chart is for others to read.
}
