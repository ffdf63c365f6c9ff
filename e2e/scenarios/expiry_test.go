package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

func (c *cluster) awaitAge(age time.Duration) {
	c.t.Helper()
	created := c.Cloud.Ledger(upcloudtest.ServerCreated)[0].At
	c.await("the first server to be "+age.String()+" old", func() bool { return time.Since(created) > age })
}

func TestNodesThatExpireTogetherAreReplacedOneAtATimeWithNoGap(t *testing.T) {
	long(t)
	c := start(t, setup{})
	watch := c.watchPods()
	c.applyClass("")
	c.applyPool(pool{template: "expireAfter: 150s", spec: neverConsolidate})
	c.create(testbed.Apart(slowToStart("shop", 3, 5*time.Second, "cpu=300m")))
	c.awaitReady("shop", 3)

	c.await("the three servers to be deleted", func() bool {
		require.Empty(t, watch.outagesOf("shop"))
		require.GreaterOrEqual(t, len(c.pods("shop", testbed.Ready)), 2)
		return len(c.Cloud.Ledger(upcloudtest.ServerDeleted)) >= 3
	})

	c.awaitEventSaying("PodEvicted", "for expiry")
	c.awaitEventSaying("DriftDetected", "expireAfter")
}

func TestAnExpiredNodeWaitsForAJobUnlessItHasATerminationGracePeriod(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	for name, template := range map[string]string{"patient": "expireAfter: 60s", "forced": "expireAfter: 60s, terminationGracePeriod: 60s"} {
		c.applyPool(pool{name: name, template: template, spec: neverConsolidate})
		each := fragileJob(name, 1, time.Hour, "cpu=300m")
		each.Spec.Template.Spec.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: name}
		each.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(5))
		c.create(each)
	}

	c.awaitLedger(upcloudtest.ServerDeleted, 1)

	deleted := c.Cloud.Ledger(upcloudtest.ServerDeleted)[0]
	assert.Greater(t, deleted.At.Sub(deleted.Server.Created), 110*time.Second, "the Job gets the whole grace period")
	assert.Equal(t, []string{"forced"}, c.jobsThatAre(batchv1.JobFailureTarget))
	assert.Len(t, c.pods("patient", testbed.Running), 1)
	assert.Len(t, c.bought(), 2, "no server is bought for a pod that ends on its node")
}

func TestAnExpiredNodeThatOnlyAPDBBlocksIsDrainedWithoutForce(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("")
	c.applyPool(pool{template: "expireAfter: 90s", spec: neverConsolidate})
	c.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}`)
	c.create(testbed.Database(1))
	primary := c.awaitReady("db", 1)[0]
	created := c.claims()[0].CreationTimestamp.Time

	c.await("the drain", func() bool { return c.node(primary.Spec.NodeName).DeletionTimestamp != nil })
	assert.GreaterOrEqual(t, time.Since(created), 90*time.Second)
	c.awaitDisruptionRounds(2)
	assert.Equal(t, primary.UID, c.awaitReady("db", 1)[0].UID)

	c.kubectl("delete", "pdb", "db")
	c.awaitMoved("db", primary.Spec.NodeName)
}

func TestNoNodeExpiresWhileTheTokenIsRefused(t *testing.T) {
	long(t)
	c := start(t, setup{})
	node := c.runOne(pool{template: "expireAfter: 90s, terminationGracePeriod: 30s", spec: neverConsolidate}, "cpu=500m")

	c.Cloud.RotateToken()
	c.awaitAge(100 * time.Second)
	c.awaitDisruptionRounds(2)

	assert.Nil(t, c.claims()[0].DeletionTimestamp)
	assert.Equal(t, node, c.awaitReady("web", 1)[0].Spec.NodeName)
}
