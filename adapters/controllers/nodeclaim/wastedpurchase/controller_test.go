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
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAServerThatLastsEndsTheRowOfWastedPurchases(t *testing.T) {
	env := coretest.New(t)
	env.Waste(1)
	claim := env.AddNode("a", coretest.SmallPlan, time.Minute)
	env.BoughtFor(claim, testenv.PendingPod("web"))
	controller := wastedpurchase.NewController(env.Clock, env.Purchases, env.Ledger)

	result, err := controller.Reconcile(env.Context, claim)
	require.NoError(t, err)
	assert.False(t, env.Breaker.IsEmpty())

	env.Clock.Step(result.RequeueAfter)
	result, err = controller.Reconcile(env.Context, claim)
	require.NoError(t, err)
	assert.True(t, env.Breaker.IsEmpty())
	assert.Zero(t, result)
}

func TestAFaultMakesRoomUnderTheSpendLimitForOneReplacement(t *testing.T) {
	env := coretest.New(t)
	claim := env.AddNode("a", coretest.SmallPlan, time.Hour)
	claim.Annotations[v1alpha2.AnnotationRemovedFor] = "RebootDidNotHelp"

	_, err := (wastedpurchase.NewController(env.Clock, env.Purchases, env.Ledger)).Reconcile(env.Context, claim)

	require.NoError(t, err)
	assert.Equal(t, nodeclaim.Rate(claim), env.Ledger.Levels(spend.Limits{Cluster: spend.LimitOf(0)})[0].Free())
}
