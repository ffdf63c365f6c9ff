// Package cli is the karpenter-upcloud command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
)

// Exit codes.
const (
	exitOK = iota
	exitFailed
	exitUsage
)

// Program holds the controller's entry points. main supplies it, so that this package does not import the wiring.
type Program struct {
	// Version is empty if the linker did not set it.
	Version string
	// Check reports every problem with the controller's flags and variables.
	Check func(args []string) error
	// Run runs the controller until ctx ends.
	Run func(ctx context.Context, version string) error
	// PrintFlags describes the controller's flags.
	PrintFlags func(io.Writer)
}

const description = `Karpenter for UpCloud's managed Kubernetes. With no command, it runs the controller.

Variables:
  UPCLOUD_TOKEN, UPCLOUD_TOKEN_FILE   the API token, or a file that holds it (one is required)
  UPCLOUD_KUBERNETES_CLUSTER_ID       the cluster's UUID (required)
  UPCLOUD_TEMPLATE_UUID               the boot template (default: the one for the cluster's version)
  UPCLOUD_JOIN_METHOD                 auto, token or certificate (default auto)
  UPCLOUD_REPAIR_TOLERATION           how long a node may stay NotReady (default 30m)
  UPCLOUD_ORPHAN_GRACE                how long a server with no NodeClaim is kept (default 5m)
  UPCLOUD_BILLING_PERIOD              the period that a node is paid and kept for; 0 turns this off (default 1h)
  UPCLOUD_NODECLAIM_TTL               the age after which an empty node is removed (default off)
  UPCLOUD_QUOTA_RESERVE               quota to leave for others, such as cores=2,memory=4Gi
  UPCLOUD_API_URL                     the API's address (default UpCloud's)
  CLUSTER_ENDPOINT                    the address that nodes join (default: discovered)
  OTEL_*                              OpenTelemetry's standard variables (default off)`

// failure is a runtime error. Any other error is a usage error.
type failure struct{ error }

func asFailure(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// errFindings ends a command whose output has already said what is wrong.
var errFindings = failure{errors.New("")}

func withFindings(found bool, err error) error {
	if err == nil && found {
		return errFindings
	}
	return err
}

// versionKey holds the version among the root command's annotations.
const versionKey = "version"

// Execute runs the command in args, and returns the exit code.
func Execute(ctx context.Context, program Program, args []string, stdout, stderr io.Writer) int {
	root := newRoot(program)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	for line := range strings.Lines(err.Error()) {
		_, _ = fmt.Fprintln(stderr, "karpenter-upcloud:", plain(strings.TrimSuffix(line, "\n")))
	}
	if errors.As(err, &failure{}) {
		return exitFailed
	}
	return exitUsage
}

func newRoot(program Program) *cobra.Command {
	version := resolveVersion(program.Version)
	root := &cobra.Command{
		Use:           "karpenter-upcloud",
		Long:          description,
		Annotations:   map[string]string{versionKey: version},
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		// The controller's flags are Karpenter core's, and core parses them itself.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.ContainsFunc(args, isHelp) {
				return cmd.Help()
			}
			if err := program.Check(args); err != nil {
				return err
			}
			return asFailure(program.Run(cmd.Context(), version))
		},
	}
	standardHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		standardHelp(cmd, args)
		if cmd == root {
			cmd.Println("\nKarpenter's own flags. Each can also be set as a variable (--log-level is LOG_LEVEL):")
			program.PrintFlags(cmd.OutOrStdout())
		}
	})
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { cmd.Println(version) },
	})
	for _, cmd := range []*cobra.Command{
		interruptible(doctorCommand()), interruptible(validateCommand()), interruptible(plansCommand()), interruptible(estimateCommand()),
		interruptible(previewCommand()), interruptible(savingsCommand()), statusCommand(), cleanupCommand(), smokeTestCommand(), checkUninstallCommand(),
	} {
		cmd.PreRunE = prepareCore
		root.AddCommand(cmd)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; %s --help lists the flags", err, cmd.CommandPath())
	})
	return root
}

// memoryTarget makes the garbage collector work harder on the largest input, which then fits in 2 GiB.
const memoryTarget = 1400 << 20

// prepareCore lets a command use core's code, and turns off its logging.
func prepareCore(cmd *cobra.Command, _ []string) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryTarget)
	}
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, err := core.WithDefaultOptions(cmd.Context())
	cmd.SetContext(ctx)
	return err
}

func isHelp(arg string) bool { return slices.Contains([]string{"-h", "--h", "-help", "--help"}, arg) }

// resolveVersion falls back to the module's version, which `go install` records.
func resolveVersion(linked string) string {
	if info, ok := debug.ReadBuildInfo(); ok && linked == "" {
		return info.Main.Version
	}
	return linked
}
