package benchmarks

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// shape is some pods of one size.
type shape struct{ milliCPU, mib, count int64 }

var packingWorkloads = map[string][]shape{
	"small":         {{250, 512, 120}},
	"medium":        {{1000, 2048, 50}},
	"3.5 cores":     {{3500, 4096, 10}},
	"large":         {{7000, 12288, 12}},
	"memory-heavy":  {{500, 6144, 30}},
	"large memory":  {{2000, 24576, 8}},
	"mixed":         {{250, 512, 40}, {1000, 2048, 20}, {5000, 8192, 4}},
	"mixed, memory": {{250, 512, 40}, {500, 6144, 12}, {2000, 24576, 3}},
}

// packingCase is a workload, with the price of the best packing that is known for it.
type packingCase struct {
	shapes   []shape
	families []string
	catalog  *upcloudtest.Catalog
	// knownCents is zero if the best packing can be computed.
	knownCents float64
}

// packingCases adds the recorded workloads to the built-in ones, if they are next to this checkout.
func packingCases(t *testing.T, catalog *upcloudtest.Catalog) map[string]packingCase {
	t.Helper()
	cases := map[string]packingCase{}
	for name, shapes := range packingWorkloads {
		cases[name] = packingCase{shapes: shapes, catalog: catalog}
	}
	text, err := os.ReadFile(recorded("packing/workloads.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return cases
	}
	require.NoError(t, err)
	var listed map[string]struct {
		Families  []string
		Pods      []struct{ MilliCPU, MemoryMiB, Count int64 }
		BestKnown float64
	}
	require.NoError(t, json.Unmarshal(text, &listed))
	for name, workload := range listed {
		c := packingCase{catalog: catalog, families: workload.Families, knownCents: workload.BestKnown}
		for _, pods := range workload.Pods {
			c.shapes = append(c.shapes, shape{pods.MilliCPU, pods.MemoryMiB, pods.Count})
		}
		cases[name] = c
	}
	return cases
}

func (p packingCase) bestCents(t *testing.T) float64 {
	t.Helper()
	if p.knownCents > 0 {
		return p.knownCents
	}
	return cheapestPacking(p.shapes, packingPlans(t, p.catalog))
}

// deployment returns the Deployment of the i-th shape.
func (p packingCase) deployment(i int, replicas int64) *appsv1.Deployment {
	s := p.shapes[i]
	return testbed.Deployment(fmt.Sprint("app", i), int32(replicas), fmt.Sprintf("cpu=%dm", s.milliCPU), fmt.Sprintf("memory=%dMi", s.mib)) //nolint:gosec // The counts are small.
}
