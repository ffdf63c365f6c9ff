package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/controlplane"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// launcher holds the flags that the commands share.
type launcher struct {
	dir, timing, catalog           string
	hour                           time.Duration
	noController, nodeGroups, bare bool
}

func (l *launcher) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.dir, "dir", "", "where to keep logs and the env file (default: a temporary directory)")
	cmd.Flags().StringVar(&l.catalog, "catalog", "", "a JSON file of plans and prices (default: the built-in sample)")
}

// run starts a sandbox, calls use, and stops the sandbox. A temporary directory is kept only after a failure.
func (l *launcher) run(ctx context.Context, progress io.Writer, use func(*sandbox.Sandbox) error) error {
	options, err := l.options(ctx, progress)
	if err != nil {
		return err
	}
	if l.dir == "" {
		options.Dir, err = os.MkdirTemp("", "upcloud-sandbox-")
		if err != nil {
			return err
		}
	}
	err = l.runSandbox(ctx, options, use)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(options.Dir, "logs"))
	}
	if l.dir == "" {
		err = errors.Join(err, os.RemoveAll(options.Dir))
	}
	return err
}

func (l *launcher) options(ctx context.Context, progress io.Writer) (options sandbox.Options, err error) {
	options.Dir = l.dir
	options.BillingPeriod = l.hour
	options.Bare = l.bare
	if l.nodeGroups {
		options.NodeGroups = testbed.TypicalNodeGroups()
	}
	options.Timing, err = testbed.ParseTiming(l.timing)
	if err != nil {
		return options, err
	}
	if l.catalog != "" {
		options.Catalog, err = upcloudtest.LoadCatalog(l.catalog)
		if err != nil {
			return options, err
		}
	}
	options.BinDir, err = controlplane.Binaries(ctx, progress)
	return options, err
}

func (l *launcher) runSandbox(ctx context.Context, options sandbox.Options, use func(*sandbox.Sandbox) error) error {
	program, err := findController()
	withController := !l.noController && !l.bare
	if err != nil && withController {
		return err
	}
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer s.Close()
	if !withController {
		return use(s)
	}
	// The commands know that the controller runs by its Lease.
	env := append(slices.DeleteFunc(os.Environ(), isNotForController), "DISABLE_LEADER_ELECTION=false")
	controller, err := s.StartController(ctx, program, env...)
	if err != nil {
		return err
	}
	if err := use(s); err != nil {
		return err
	}
	return controller.Stop()
}

// isNotForController filters the environment, mainly so that a real token or address that the user has exported is not passed on.
func isNotForController(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	passed := []string{
		"LOG_LEVEL", "FEATURE_GATES", "UPCLOUD_JOIN_METHOD", "UPCLOUD_REPAIR_TOLERATION", "UPCLOUD_ORPHAN_GRACE", "UPCLOUD_NODECLAIM_TTL",
		"UPCLOUD_QUOTA_RESERVE", "UPCLOUD_SPEND_LIMIT",
	}
	return !slices.Contains(passed, name) && !strings.HasPrefix(name, "OTEL_")
}

// findController looks in this program's directory, and then on PATH.
func findController() (string, error) {
	const name = "karpenter-upcloud"
	self, _ := os.Executable()
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New(name + " was not found in this program's directory or on PATH; run `make build`")
}
