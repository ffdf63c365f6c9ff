package chaos_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var runMutants = flag.Bool("chaos.mutants", false, "build controllers with a fault, and check that chaos finds each")

// mutant is the controller with one piece of its source replaced.
type mutant struct {
	file, old, new string
	violations     []string
	// launches is enough for the fault to show.
	launches int
}

var mutants = map[string]mutant{
	"no protection": {
		"adapters/kube/nodepool/settings.go", `AnnotationProtectWorkloads] != "false"`, `AnnotationProtectWorkloads] == "never"`,
		[]string{"a pod that runs to completion was evicted", "a Deployment's last Ready pod was evicted"}, 80,
	},
	"no circuit breaker": {"domain/waste/record.go", "BatchesToPause = 3", "BatchesToPause = 3000", []string{"a purchase loop was not paused"}, 80},
	"no spend limit":     {"domain/spend/levels.go", "level.Used += s.Rate", "level.Used += 0", []string{"a spend limit of 40 cents was exceeded"}, 80},
	"the most expensive plan first": {
		"domain/offer/offer.go", "cmp.Compare(a.Price, b.Price),", "cmp.Compare(b.Price, a.Price),", []string{"a cheaper plan was allowed and available"}, 5,
	},
	"no lookup before a create request": {
		"app/launch/launch.go", "	switch {\n	case err != nil && last", "	servers, delayLeft = nil, 0\n	switch {\n	case err != nil && last",
		[]string{"two servers for one NodeClaim"}, 80,
	},
	"deletes with storages=1": {
		"adapters/upcloud/servers.go", "c.api.DeleteServer",
		`func(ctx context.Context, id string, _ ...editor) (*http.Response, error) {
			return c.api.DeleteServer(ctx, id, func(_ context.Context, r *http.Request) error { r.URL.RawQuery = "storages=1"; return nil })
		}`,
		[]string{"a data volume was destroyed"}, 5,
	},
}

func TestChaosCatchesAFaultyBuild(t *testing.T) {
	for name, m := range mutants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			overlay := m.writeOverlay(t)
			if !*runMutants {
				t.Skip("only checked that the change applies; run `make chaos`")
			}
			dir := t.TempDir()

			// This seed has the low spend limit, and no paid hour.
			output, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-ldflags=-w -checklinkname=0", "-overlay", overlay,
				"-run=^TestChaos$", ".", "-chaos.first=4", fmt.Sprint("-chaos.launches=", m.launches), "-chaos.logs", dir).CombinedOutput()

			require.Error(t, err, "chaos has found nothing:\n%s", output)
			timelines, _ := filepath.Glob(filepath.Join(dir, "*.timeline")) // The pattern is valid.
			require.Len(t, timelines, 1, "%s", output)
			timeline, err := os.ReadFile(timelines[0])
			require.NoError(t, err)
			found, _, _ := strings.Cut(string(timeline), "\n\n")
			for _, violation := range m.violations {
				assert.Contains(t, found, violation)
			}
		})
	}
}

// writeOverlay returns the path of a file for the flag -overlay.
func (m mutant) writeOverlay(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../../..", m.file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), m.old))
	dir := t.TempDir()
	changed := filepath.Join(dir, "changed.go")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
	encoded, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	require.NoError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlay, encoded, 0o600))
	return overlay
}
