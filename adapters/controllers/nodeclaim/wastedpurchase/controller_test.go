package wastedpurchase_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/wastedpurchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAServerThatLastsEndsTheRowOfWastedPurchases(t *testing.T) {
	env := coretest.New(t)
	wasted := env.PurchaseFor(testenv.NodeClaim("wasted"), testenv.PendingPod("web"))
	env.Waste(1)
	claim := env.AddNode("a", coretest.SmallPlan, time.Minute)
	env.BoughtFor(claim, testenv.PendingPod("web"))
	controller := wastedpurchase.NewController(env.Clock, env.Purchases, env.Ledger, &state.Losses{})

	result, err := controller.Reconcile(env.Context, claim)
	require.NoError(t, err)
	assert.True(t, env.Breaker.HasCounted(wasted))

	env.Clock.Step(result.RequeueAfter)
	result, err = controller.Reconcile(env.Context, claim)
	require.NoError(t, err)
	assert.False(t, env.Breaker.HasCounted(wasted))
	assert.Zero(t, result)
}

func TestAFaultMakesRoomUnderTheSpendLimitForOneReplacement(t *testing.T) {
	env := coretest.New(t)
	claim := env.AddNode("a", coretest.SmallPlan, time.Hour)
	claim.Annotations[v1alpha2.AnnotationRemovedFor] = "RebootDidNotHelp"

	_, err := (wastedpurchase.NewController(env.Clock, env.Purchases, env.Ledger, &state.Losses{})).Reconcile(env.Context, claim)

	require.NoError(t, err)
	assert.Equal(t, nodeclaim.Rate(claim), env.Ledger.Levels(spend.Limits{Cluster: spend.LimitOf(0), Repairs: spend.RepairsAnyPool})[0].Free())
}

func TestThePodsOfANodeThatNeverStartedKeepTheirTurn(t *testing.T) {
	env := coretest.New(t)
	claim := testenv.NodeClaim("a")
	bought := env.PurchaseFor(claim, testenv.PendingPod("web"))
	claim.Annotations[v1alpha2.AnnotationRemovedFor] = "NeverJoined"
	var losses state.Losses

	_, err := wastedpurchase.NewController(env.Clock, env.Purchases, env.Ledger, &losses).Reconcile(env.Context, claim)

	require.NoError(t, err)
	assert.Len(t, losses.Get().Displaced([]displacement.Pod{{Workload: bought.Workloads[0]}}, env.Clock.Now()), 1)
}
