package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

func TestAStoppedServersPodsMoveAtOnceAndItStaysUntilItsPaidHourEnds(t *testing.T) {
	long(t)
	const period = 3 * time.Minute
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: period}})
	c.applyClass("")
	c.applyPool(pool{spec: "limits: {nodes: 1}, " + neverConsolidate})
	c.create(testbed.Database(1))
	first := c.awaitReady("db", 1)[0].Spec.NodeName

	c.fault(faults.Request{Name: "stop", Target: first})
	c.awaitMoved("db", first)

	require.Empty(t, c.Cloud.Ledger(upcloudtest.ServerDeleted))
	output, _ := c.cli("", "status")
	assert.Regexp(t, `Stopped .* deleted at`, output)
	c.crash()
	c.awaitLedger(upcloudtest.DiskDeleted, 1)
	assert.InDeltaSlice(t, []float64{0.85}, c.lifetimes(period), 0.15)
	assert.Len(t, c.bought(), 2)
}

func TestAStoppedServerThatMustBeKeptStaysUntilItIsStartedAgain(t *testing.T) {
	long(t)
	t.Parallel()
	for reason, protect := range map[string]func(*cluster, string){
		"DoNotDisrupt": func(c *cluster, node string) {
			c.kubectl("annotate", "node", node, karpv1.DoNotDisruptAnnotationKey+"=true")
		},
		"LocalVolume": (*cluster).runOnLocalVolume,
	} {
		t.Run(reason, func(t *testing.T) {
			const period = time.Minute
			c := start(t, setup{Options: sandbox.Options{BillingPeriod: period}, env: []string{"UPCLOUD_REPAIR_TOLERATION=30s"}})
			node := c.runOne(pool{spec: neverConsolidate}, "cpu=500m")
			protect(c, node)

			c.fault(faults.Request{Name: "stop", Target: node})
			c.awaitMoved("web", node)
			c.awaitAge(5 * period / 2)

			require.Empty(t, c.Cloud.Ledger(upcloudtest.ServerDeleted))
			assert.Len(t, c.bought(), 2)
			assert.InDelta(t, 1, c.metric(`karpenter_upcloud_server_kept\{.*reason="`+reason+`".*\}`), 0)
			c.fault(faults.Request{Name: "start", Target: node})
			c.await("the node to take pods again", func() bool { return len(c.node(node).Spec.Taints) == 0 })
			c.await("no pod to be pending", func() bool { return len(c.pods("db", testbed.Unschedulable)) == 0 })
			c.await("the server to count as kept no longer", func() bool { return c.metric(`karpenter_upcloud_server_kept\{.*\}`) == 0 })
		})
	}
}

func TestRepairRebootsAServerWithALocalVolumeButNeverDeletesIt(t *testing.T) {
	long(t)
	c := start(t, setup{env: []string{"UPCLOUD_REPAIR_TOLERATION=30s"}})
	node := c.runOne(pool{spec: neverConsolidate}, "cpu=500m")
	c.runOnLocalVolume(node)

	c.fault(faults.Request{Name: "broken-node", Target: node})
	c.awaitLedger(upcloudtest.ServerRestarted, 1)
	c.awaitDisruptionRounds(12)

	require.Nil(t, c.node(node).DeletionTimestamp)
	assert.True(t, hasTaint(c.node(node), corev1.TaintNodeUnreachable))
	assert.InDelta(t, 1, c.metric(`karpenter_upcloud_server_kept\{.*reason="LocalVolume".*\}`), 0)
}
