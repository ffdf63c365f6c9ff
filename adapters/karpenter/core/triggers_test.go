package core_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestOnlyWhatNeedsANodeKeepsTriggeringProvisioning(t *testing.T) {
	env := coretest.New(t)
	disrupted := testenv.Node("disrupted", corev1.ConditionTrue)
	disrupted.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	triggers := func(result reconcile.Result, err error) bool {
		require.NoError(t, err)
		return result.RequeueAfter > 0
	}

	assert.True(t, triggers(env.Stack.OnPod(env.Context, testenv.PendingPod("pending"))))
	assert.False(t, triggers(env.Stack.OnPod(env.Context, testenv.RunningPod("running", "a"))))
	assert.True(t, triggers(env.Stack.OnNode(env.Context, disrupted)))
	assert.False(t, triggers(env.Stack.OnNode(env.Context, testenv.Node("a", corev1.ConditionTrue))))
	assert.NotZero(t, env.Cluster.PodAckTime(client.ObjectKey{Namespace: "default", Name: "pending"}))
}
