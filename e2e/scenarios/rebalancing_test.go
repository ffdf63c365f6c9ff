package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// oversized is pods of two sizes. Stock Karpenter gives them one large server, which costs much more than several small ones.
var oversized = []shape{{3000, 4096, 4}, {700, 1024, 6}}

// startOversized runs that workload on what stock Karpenter buys for it.
func startOversized(t *testing.T) *cluster {
	t.Helper()
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{annotations: stockPacking, spec: allAtOnce})
	c.createAsOneBatch(oversized)
	c.startController()
	c.awaitAllRunning(oversized)
	require.Len(t, c.bought(), 1)
	return c
}

func (c *cluster) awaitServerGone(id string) {
	c.t.Helper()
	c.await("server "+id+" to be deleted", func() bool {
		return !slices.ContainsFunc(c.Cloud.Servers(), func(s upcloudtest.Server) bool { return s.UUID == id })
	})
}

func (c *cluster) evictions() int {
	c.t.Helper()
	events, err := c.Events(c.t.Context(), "Evicted")
	c.must(err)
	return len(events)
}

func TestRebalancingReplacesOneLargeNodeWithSeveralSmallOnes(t *testing.T) {
	long(t)
	c := startOversized(t)
	large := c.Cloud.Ledger(upcloudtest.ServerCreated)[0].Resource
	before := c.Cloud.Bill().CentsPerHour
	c.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app0}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: app0}}}}`)

	release := c.Hold(testbed.UserData)
	c.applyPool(pool{spec: allAtOnce})
	assert.Regexp(t, `^Replacing 1 × \S+ at .* EUR/hour with \d × .*, which saves .* EUR/hour$`, c.awaitEvent("Rebalancing").Message)
	c.awaitDisruptionRounds(2)
	assert.Zero(t, c.evictions(), "no pod is evicted before the replacements are Ready")
	planned := c.bought()
	release()

	c.awaitEventOn("NodePool", "Rebalanced")
	c.awaitServerGone(large)
	c.awaitAllRunning(oversized)
	c.awaitNoReservation()
	c.awaitDisruptionRounds(4)
	after := c.Cloud.Bill().CentsPerHour
	assert.Greater(t, len(planned), 2)
	assert.Equal(t, planned, c.bought(), "every pod lands where it was planned, and the fleet then rests")
	assert.Equal(t, 10, c.evictions())
	assert.Less(t, after, 0.8*before)
	assert.InDelta(t, (before-after)/100, c.metric(`karpenter_upcloud_rebalancing_savings_total\{.*\}`), 0.001)
}

func TestAFailedMoveEvictsNothingAndIsNotRepeatedAfterARestart(t *testing.T) {
	long(t)
	c := startOversized(t)
	c.Hold(testbed.UserData)
	c.applyPool(pool{spec: allAtOnce})
	c.awaitEvent("Rebalancing")
	c.awaitDisruptionRounds(1)

	for _, claim := range c.claims() {
		if !claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) {
			c.must(c.Client.Delete(t.Context(), &claim))
		}
	}
	c.awaitEventOn("NodePool", "RebalancingFailed")
	bought := c.bought()
	c.crash()
	c.awaitDisruptionRounds(5)

	assert.Equal(t, bought, c.bought())
	assert.Zero(t, c.evictions())
	c.awaitAllRunning(oversized)
}

func TestNodesOfTheFirstReleaseAreRebalancedOnlyOnceTheirNodePoolOptsIn(t *testing.T) {
	long(t)
	released, _ := releasedProgram(t, firstRelease)
	c := start(t, setup{noController: true})
	c.program = released
	c.startController()
	c.applyClass("")
	c.applyPool(pool{spec: allAtOnce})
	c.createAsOneBatch(oversized)
	c.startController()
	c.awaitAllRunning(oversized)
	before := c.Cloud.Bill().CentsPerHour

	c.program = controllerProgram
	c.crash()
	c.awaitDisruptionRounds(5)
	require.Len(t, c.bought(), 1)
	const command = "kubectl annotate nodepool default karpenter.k8s.upcloud/rebalance=true"
	for _, name := range []string{"status", "doctor", "preview"} {
		output, _ := c.cli("", name)
		assert.Contains(t, output, command, name)
	}
	promised := c.preview("").OptIn.PerHour

	c.kubectl(strings.Fields(command)[1:]...)
	c.awaitServerGone(c.Cloud.Ledger(upcloudtest.ServerCreated)[0].Resource)
	c.awaitAllRunning(oversized)
	assert.InEpsilon(t, promised, (before-c.Cloud.Bill().CentsPerHour)/100, 0.1)
}
