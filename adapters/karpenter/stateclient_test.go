package karpenter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestCoresStateSeesNoSoftTaintAndCountsNoStoppedServer(t *testing.T) {
	node := testenv.Node("a", corev1.ConditionTrue)
	node.Spec.Taints = []corev1.Taint{kube.LeavingTaint, kube.OutOfServiceTaint}
	require.NoError(t, stateClient{testenv.Kubernetes(node).Build()}.Get(t.Context(), client.ObjectKeyFromObject(node), node))
	assert.Equal(t, []corev1.Taint{kube.OutOfServiceTaint}, node.Spec.Taints)

	for stop, counted := range map[string]int{"": 1, "{}": 0, `{"keepsItsPlace":true}`: 1} {
		claim := testenv.NodeClaim("a", karpv1.ConditionTypeLaunched)
		claim.Annotations = map[string]string{v1alpha2.AnnotationStopped: stop}
		kubeClient := testenv.Kubernetes(claim).Build()
		cluster := state.NewCluster(clock.RealClock{}, kubeClient, nil)

		require.NoError(t, stateClient{kubeClient}.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		cluster.UpdateNodeClaim(claim)

		assert.Len(t, cluster.DeepCopyNodes().Active(), counted, stop)
	}
}
