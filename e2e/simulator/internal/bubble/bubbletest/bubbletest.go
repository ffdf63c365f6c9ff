// Package bubbletest runs a test in virtual time, in a process of its own.
package bubbletest

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble"
)

// resultVariable names the file for the result, and tells a process that it is the one for the bubble.
const resultVariable = "BUBBLETEST_RESULT"

var profile = flag.String("profile", "", "write the CPU profile of the bubble to this file")

// Measure runs work in a bubble, and returns its result by way of JSON. It starts the test binary again for this
// test alone, so a test can call it only once, and what the test does before that is done twice.
func Measure[T any](t *testing.T, work func(*testing.T) T) T {
	t.Helper()
	result, output, err := Try(t, work)
	require.NoError(t, err, "%s", output)
	return result
}

// Try is Measure for a bubble that may fail. It also returns what the process printed.
func Try[T any](t *testing.T, work func(*testing.T) T) (result T, output string, _ error) {
	t.Helper()
	if path := os.Getenv(resultVariable); path != "" {
		startProfile(t)
		bubble.Enter(t, func(t *testing.T) { runAndExit(t, path, work) })
	}
	path := filepath.Join(t.TempDir(), "result.json")
	process := exec.CommandContext(t.Context(), os.Args[0], flagsFor(t)...)
	process.Env = append(os.Environ(), resultVariable+"="+path)
	printed, err := process.CombinedOutput()
	if err != nil {
		return result, string(printed), err
	}
	encoded, err := os.ReadFile(path)
	require.NoError(t, err)
	return result, string(printed), json.Unmarshal(encoded, &result)
}

// flagsFor selects only this test, and passes on the flags that are not the testing package's.
func flagsFor(t *testing.T) []string {
	t.Helper()
	flags := []string{"-test.v", "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		}
	})
	return flags
}

func runAndExit[T any](t *testing.T, path string, work func(*testing.T) T) {
	t.Helper()
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		pprof.StopCPUProfile()
		if t.Failed() {
			os.Exit(1)
		}
		os.Exit(0)
	}()
	encoded, err := json.Marshal(work(t))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, encoded, 0o600))
}

func startProfile(t *testing.T) {
	t.Helper()
	if *profile != "" {
		file, err := os.Create(*profile)
		require.NoError(t, err)
		require.NoError(t, pprof.StartCPUProfile(file))
	}
}
