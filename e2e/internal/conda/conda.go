// Package conda fetches programs from conda-forge into the user's cache.
package conda

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/process"
)

// Install returns the bin directory of an environment with these packages, each
// given as name=version. It fetches them the first time, saying so on progress.
func Install(ctx context.Context, progress io.Writer, packages ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a cache directory: %w", err)
	}
	prefix := filepath.Join(cache, "karpenter-upcloud", strings.ReplaceAll(strings.Join(packages, "_"), "=", "-"))
	if err := os.MkdirAll(filepath.Dir(prefix), 0o750); err != nil {
		return "", err
	}
	lock, err := process.Lock(prefix+".lock", true)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	// Written last, so that an interrupted install is redone.
	complete := filepath.Join(prefix, "complete")
	if _, err := os.Stat(complete); err != nil {
		_, _ = fmt.Fprintf(progress, "Fetching %s from conda-forge, once.\n", strings.Join(packages, ", "))
		if err := create(ctx, prefix, packages); err != nil {
			return "", err
		}
		if err := os.WriteFile(complete, nil, 0o600); err != nil {
			return "", err
		}
	}
	return filepath.Join(prefix, "bin"), nil
}

func create(ctx context.Context, prefix string, packages []string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		tool, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
		if output, err := exec.CommandContext(ctx, tool, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s could not install %s: %w\n%s", name, strings.Join(packages, " "), err, output)
		}
		return nil
	}
	return errors.New("none of micromamba, mamba and conda is on PATH; install micromamba, a single file, as https://mamba.readthedocs.io describes")
}
