package core_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestCoreLaunchesNoSecondNodeWhileCiliumsTaintIsOnTheFirst(t *testing.T) {
	for key, extraNodes := range map[string]int{"node.cilium.io/agent-not-ready": 0, corev1.TaintNodeNetworkUnavailable: 0, "example.com/permanent": 1} {
		env := coretest.New(t)
		env.AddNode("a", coretest.SmallPlan, 0)
		var node corev1.Node
		require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "a"}, &node))
		delete(node.Labels, karpv1.NodeInitializedLabelKey)
		node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		env.Update(&node)
		env.Create(testenv.PendingPod("web", "cpu=1"))

		assert.Len(t, env.Schedule().NewNodeClaims, extraNodes, key)
	}
}

func TestCoreKnowsOurLabelsAndRejectsAMisspeltOne(t *testing.T) {
	for key, schedulable := range map[string]bool{"region": true, v1alpha2.LabelFamily: true, v1alpha2.Group + "/famly": false} {
		env := coretest.New(t)
		pod := testenv.PendingPod("web", "cpu=1")
		pod.Spec.NodeSelector = map[string]string{key: cmp.Or(map[string]string{"region": "fi-hel2"}[key], "STARTER")}
		env.Create(pod)

		assert.Equal(t, schedulable, len(env.Schedule().NewNodeClaims) == 1, key)
	}
}

func TestNodeRepairIsOnUnlessItIsTurnedOff(t *testing.T) {
	for gates, want := range map[string]bool{"": true, "StaticCapacity=true": true, "NodeRepair=false": false} {
		t.Setenv("FEATURE_GATES", gates)
		ctx, err := core.WithDefaultOptions(t.Context())

		require.NoError(t, err)
		assert.Equal(t, want, options.FromContext(ctx).FeatureGates.NodeRepair, gates)
	}
}

func TestAMalformedCoreVariableIsNamedInTheError(t *testing.T) {
	for variable, want := range map[string]string{"METRICS_PORT": "a whole number", "BATCH_MAX_DURATION": "a duration", "DISABLE_LEADER_ELECTION": "true or false"} {
		t.Setenv(variable, "x")
		assert.ErrorContains(t, core.CheckOptions(nil), variable+" is not "+want)
	}
}

// Core would wait for predictions forever, and disrupt nothing.
func TestTheGateForPredictionsIsRefused(t *testing.T) {
	assert.ErrorContains(t, core.CheckOptions([]string{"--feature-gates=PredictionEnabled=true"}), "PredictionEnabled needs a source")
}
