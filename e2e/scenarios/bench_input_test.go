package scenarios

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
)

// kubectlList returns about this many bytes of pods, as `kubectl get pods -o yaml` prints them. Their Deployment runs one replica.
func kubectlList(size int) string {
	var list strings.Builder
	list.WriteString("apiVersion: v1\nkind: List\nitems:\n- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: c}]}}}}\n")
	for i := 0; list.Len() < size; i++ {
		fmt.Fprintf(&list, "- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: web-%d\n    ownerReferences:\n    - controller: true\n      kind: Deployment\n      name: web\n", i)
		list.WriteString("  spec:\n    containers:\n    - name: c\n      resources:\n        requests:\n          cpu: 100m\n      env:\n")
		for variable := range 60 {
			fmt.Fprintf(&list, "      - name: SETTING_NUMBER_%d\n        value: value-of-setting-%[1]d\n", variable)
		}
	}
	return list.String()
}

// runForPeakMemory polls the process, because its resource usage at exit includes the memory of this one.
func runForPeakMemory(t *testing.T, cmd *exec.Cmd) (peakBytes uint64) {
	t.Helper()
	require.NoError(t, cmd.Start())
	process, err := procfs.NewProc(cmd.Process.Pid)
	require.NoError(t, err)
	running, ended := context.WithCancel(t.Context())
	go func() {
		_ = cmd.Wait() // The caller checks the exit code.
		ended()
	}()
	wait.UntilWithContext(running, func(context.Context) {
		status, _ := process.NewStatus()
		peakBytes = max(peakBytes, status.VmHWM)
	}, 5*time.Millisecond)
	return peakBytes
}

// TestBenchInput runs estimate on large and on hostile input, with its data segment limited to 2 GiB.
func TestBenchInput(t *testing.T) {
	table := benchmark(t, "input\texit code\tseconds\tpeak MiB")
	const (
		megabyte = 1_000_000
		typo     = "     misplaced: line\n"
		pod      = "{apiVersion: v1, kind: Pod, spec: {containers: [{name: c}]}}\n---\n"
	)
	type use struct{ seconds, mebibytes float64 }
	measure := func(name, input string, wantExit int) use {
		var runs []use
		for range 3 {
			cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 2097152 && exec "$0" estimate -`, controllerProgram)
			cmd.Env = []string{}
			cmd.Stdin = strings.NewReader(input)
			var output strings.Builder
			cmd.Stderr = &output
			began := time.Now()
			peak := runForPeakMemory(t, cmd)
			runs = append(runs, use{time.Since(began).Seconds(), float64(peak) / (1 << 20)})
			assert.Equal(t, wantExit, cmd.ProcessState.ExitCode(), "%s: %.500s", name, &output)
			assert.NotContains(t, output.String(), "goroutine ", name)
		}
		slices.SortFunc(runs, func(a, b use) int { return cmp.Compare(a.seconds, b.seconds) })
		table.Add(name, "%d\t%.2f (%.2f to %.2f)\t%.0f", wantExit, runs[1].seconds, runs[0].seconds, runs[2].seconds, runs[1].mebibytes)
		return runs[1]
	}
	for suffix, exit := range map[string]int{"": 0, typo: 1} {
		name := map[string]string{typo: ", typo"}[suffix]
		small := measure("a list of 3 MB"+name, kubectlList(3*megabyte)+suffix, exit)
		large := measure("a list of 30 MB"+name, kubectlList(30*megabyte)+suffix, exit)
		table.Add("30 MB to 3 MB"+name, "\t%.1f\t%.1f", large.seconds/small.seconds, large.mebibytes/small.mebibytes)
	}
	measure("at the limit: entries", pod+"a:\n"+strings.Repeat("- a: 1\n", 1_499_000), 0)
	measure("at the limit: keys", pod+"a: {"+strings.Repeat("a,", 2_999_000)+"}", 0)
	measure("at the limit: documents", pod+strings.Repeat("a: 1\n---\n", 99_000), 0)
	measure("past the limit: bytes", strings.Repeat("#", 33<<20), 2)
	measure("past the limit: entries", "["+strings.Repeat("a,", 15*megabyte)+"]", 2)
	measure("past the limit: documents", strings.Repeat("---\n", 7*megabyte), 2)
	measure("past the limit: aliases", "a: &a "+strings.Repeat("x", 200_000)+"\nb: ["+strings.Repeat("*a,", 20_000)+"]", 1)
	measure("past the limit: a quantity", strings.Replace(pod, "name: c", "resources: {requests: {example.com/a: '1e999999999'}}", 1), 1)
}
