package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestCoresStateSeesNoSoftTaintAndCountsNoStoppedServer(t *testing.T) {
	node := testenv.Node("a", corev1.ConditionTrue)
	node.Spec.Taints = []corev1.Taint{kube.LeavingTaint, kube.OutOfServiceTaint}
	require.NoError(t, stateClient{Client: testenv.Kubernetes(node).Build()}.Get(t.Context(), client.ObjectKeyFromObject(node), node))
	assert.Equal(t, []corev1.Taint{kube.OutOfServiceTaint}, node.Spec.Taints)

	for stop, counted := range map[string]int{"": 1, "{}": 0, `{"keepsItsPlace":true}`: 1} {
		claim := testenv.NodeClaim("a", karpv1.ConditionTypeLaunched)
		claim.Annotations = map[string]string{v1alpha2.AnnotationStopped: stop}
		kubeClient := testenv.Kubernetes(claim).Build()
		cluster := state.NewCluster(clock.RealClock{}, kubeClient, nil)

		require.NoError(t, stateClient{Client: kubeClient}.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		cluster.UpdateNodeClaim(claim)

		assert.Len(t, cluster.DeepCopyNodes().Active(), counted, stop)
	}
}

func TestAnExpiredNodeWhoseDrainDoesNotEndGivesItsBudgetBack(t *testing.T) {
	for reason, disrupting := range map[nodeclaim.RemovalReason]int{nodeclaim.ForExpiry: 0, nodeclaim.ForDrift: 1} {
		node := testenv.Node("a", corev1.ConditionTrue)
		node.Labels = map[string]string{karpv1.NodeInitializedLabelKey: "true", karpv1.NodeRegisteredLabelKey: "true", karpv1.NodePoolLabelKey: "default"}
		claim := testenv.NodeClaim("a", karpv1.ConditionTypeLaunched)
		claim.Finalizers = []string{karpv1.TerminationFinalizer}
		kubeClient := testenv.Kubernetes(claim).Build()
		require.NoError(t, nodeclaim.StoreRemoval(t.Context(), kubeClient, claim, nodeclaim.Removal{At: time.Now(), Reason: reason}))
		require.NoError(t, kubeClient.Delete(t.Context(), claim))

		later := kube.StoppedClock(time.Now().Add(time.Hour))
		require.NoError(t, stateClient{kubeClient, later}.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))

		_, counts := coredisruption.NodePoolStatsFromNodes([]*state.StateNode{{Node: node, NodeClaim: claim}}, karpv1.DisruptionReasonEmpty)
		assert.Equal(t, disrupting, counts["default"], reason)
	}
}
