package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
)

func TestProgressIsShownOnlyForALongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for wait, want := range map[time.Duration]string{time.Second: "", 7 * time.Second: "Scheduling... 2 s\nScheduling... 6 s\n"} {
			var out strings.Builder
			stop := showProgress(&out, "Scheduling")
			time.Sleep(wait)
			stop()

			assert.Equal(t, want, out.String())
		}
	})
}

func TestColourLeavesColumnsAlignedAndControlCharactersAreReplaced(t *testing.T) {
	p := newTextOutput(true)

	p.row("ok", "a\x1b[2J\tb")
	p.row("failed", "c")

	assert.Equal(t, "\x1b[32mok\x1b[0m      a [2J b\n\x1b[31mfailed\x1b[0m  c\n", string(p.finish()))
}

func TestAPreviewOfNodesWithNoKnownPriceGivesNoFactor(t *testing.T) {
	result := &preview.Preview{}
	result.Nodes = []simulation.Node{{Reason: simulation.Drifted}}
	result.PerHourAfter = 1
	p := newTextOutput(false)

	p.previewSummary(result)

	assert.Contains(t, string(p.finish()), "1 node would be replaced.\n")
}
