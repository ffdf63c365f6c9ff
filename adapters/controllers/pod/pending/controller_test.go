package pending_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/pending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAPodGetsAnEventOnlyAfterCoreHasFailedToScheduleIt(t *testing.T) {
	env := coretest.New(t)
	env.SetLimit("cores", 2)
	env.Create(testenv.PendingPod("small", "cpu=1"), testenv.PendingPod("large", "cpu=3"), testenv.PendingPod("impossible", "cpu=900"))
	controller := pending.NewController(env.Stack, env.Recorder, env.Explainer, env.InstanceTypes)

	for _, want := range []int{0, 1} {
		result, err := controller.Reconcile(env.Context)
		require.NoError(t, err)
		assert.Positive(t, result.RequeueAfter)
		assert.Len(t, env.Recorder.Messages("OverQuota"), want)
		env.Schedule()
	}
	assert.Contains(t, env.Recorder.Messages("OverQuota")[0], "needs 4 cores; 0 of 2 are in use")
}
