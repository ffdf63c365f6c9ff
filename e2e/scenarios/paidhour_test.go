package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// lifetimes returns how long each deleted server lived, in periods.
func (c *cluster) lifetimes(period time.Duration) (periods []float64) {
	for _, entry := range c.Cloud.Ledger(upcloudtest.ServerDeleted) {
		periods = append(periods, float64(entry.At.Sub(entry.Server.Created))/float64(period))
	}
	return periods
}

func TestAPaidNodeIsReusedButDriftDeletionAndOptOutDoNotWait(t *testing.T) {
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: time.Hour}})
	first := c.runOne(pool{spec: allAtOnce}, "cpu=500m")
	paidUntil := c.Cloud.Servers()[0].Created.Add(time.Hour).UTC()
	c.scale("web", 0)
	c.awaitEventSaying("HeldForPaidTime", "paid for until "+paidUntil.Format(time.TimeOnly))
	c.awaitDisruptionRounds(2)
	assert.Equal(t, paidUntil.Format(time.RFC3339), c.claims()[0].Annotations[v1alpha2.AnnotationPaidUntil])
	c.scale("web", 1)
	assert.Equal(t, first, c.awaitRunning("web", 1)[0].Spec.NodeName)

	c.applyClass("kubeletArgs: [{key: v, value: '3'}]")
	second := c.awaitMoved("web", first)
	c.await("the drifted NodeClaim to be deleted", func() bool { return len(c.claims()) == 1 })
	c.must(c.Client.Delete(t.Context(), &c.claims()[0]))
	c.awaitMoved("web", second)

	c.scale("web", 0)
	c.applyPool(pool{spec: allAtOnce, annotations: v1alpha2.AnnotationPaidHour + ": 'false'"})
	c.awaitNothingLeft()
	assert.Greater(t, c.metric(`karpenter_upcloud_unused_paid_seconds_total\{nodepool="default"\}`), 2*time.Hour.Seconds())
}

// A stop takes 1/40 of the billing period here, which equals 90 s of an hour on UpCloud.
func TestNodesAreRemovedShortlyBeforeTheirNextBillingPeriod(t *testing.T) {
	long(t)
	const period = 4 * time.Minute
	timing := testbed.Fast()
	timing.Cloud.Stop = period / 40
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: period, Timing: timing}})
	c.runOne(pool{spec: allAtOnce}, "cpu=500m")
	c.create(testbed.Deployment("long", 1, "cpu=1500m"))
	c.awaitRunning("long", 1)
	c.scale("web", 0)

	c.awaitLedger(upcloudtest.ServerDeleted, 1)
	c.await("the other node's second period", func() bool { return time.Since(c.Cloud.Servers()[0].Created) > period*7/6 })
	c.scale("long", 0)
	c.awaitNothingLeft()

	lived := c.lifetimes(period)
	assert.InDeltaSlice(t, []float64{0.8, 1.8}, lived, 0.2)
}

func TestTheNodeClaimTTLKeepsNodesInUseAndOverridesThePaidHour(t *testing.T) {
	long(t)
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: time.Hour}, env: []string{"UPCLOUD_NODECLAIM_TTL=20s"}})
	name := c.runOne(pool{spec: neverConsolidate}, "cpu=500m")
	c.await("the TTL to be reset", func() bool { return c.claims()[0].Annotations[v1alpha2.AnnotationTTLResetAt] != "" })

	c.patch(c.node(name), `{"metadata":{"annotations":{"`+karpv1.DoNotDisruptAnnotationKey+`":"true"}}}`)
	c.scale("web", 0)
	c.awaitDisruptionRounds(4)
	c.applyPool(pool{spec: `disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]}`})
	c.patch(c.node(name), `{"metadata":{"annotations":{"`+karpv1.DoNotDisruptAnnotationKey+`":null}}}`)
	c.awaitDisruptionRounds(2)
	assert.Nil(t, c.claims()[0].DeletionTimestamp)

	c.Cloud.EditTrouble(func(t *upcloudtest.Trouble) { t.SlowStop = 10 * time.Second })
	c.applyPool(pool{spec: `disruption: {consolidateAfter: Never, budgets: [{nodes: "1"}]}`})
	c.await("the taint", func() bool { return hasTaint(c.node(name), v1alpha2.TaintDecommissioning) })
	c.awaitNothingLeft()
	c.awaitEvent("LifetimeOver")
}
