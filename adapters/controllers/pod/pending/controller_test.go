package pending_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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

func TestEachKindOfPodIsToldAtOnceAndEachPodInTurn(t *testing.T) {
	env := coretest.New(t)
	env.SetLimit("cores", 0)
	for i := range 250 {
		pod := testenv.PendingPod(fmt.Sprint("a-", i), "cpu=1")
		pod.OwnerReferences = testenv.OwnedBy("ReplicaSet", "web")
		env.Create(pod)
	}
	env.Create(testenv.PendingPod("z-last", "nvidia.com/gpu=1"))
	env.Schedule()
	controller := pending.NewController(env.Stack, env.Recorder, env.Explainer, env.InstanceTypes)

	told := sets.New[types.UID]()
	for round := range 5 {
		before := len(env.Recorder.About("OverQuota"))
		_, err := controller.Reconcile(env.Context)
		require.NoError(t, err)
		assert.Len(t, env.Recorder.Messages("NoGPUNodePool"), round+1)
		assert.LessOrEqual(t, len(env.Recorder.About("OverQuota"))-before, 100)
		told.Insert(env.Recorder.About("OverQuota")...)
	}
	assert.Equal(t, 250, told.Len())
}
