package spotinterruption_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/spotinterruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestOnlyAnUnexpectedShutdownOfASpotNodeMakesItsPlanUnavailable(t *testing.T) {
	for name, c := range map[string]struct {
		edit        func(*corev1.Node)
		unavailable bool
	}{
		"reclaimed":      {func(*corev1.Node) {}, true},
		"on-demand":      {func(n *corev1.Node) { n.Labels[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeOnDemand }, false},
		"being rebooted": {func(n *corev1.Node) { delete(n.Labels, karpv1.NodeInitializedLabelKey) }, false},
		"being deleted":  {func(n *corev1.Node) { n.DeletionTimestamp = new(metav1.Now()) }, false},
		"another fault":  {func(n *corev1.Node) { n.Status.Conditions[0].Message = "container runtime is down" }, false},
	} {
		node := testenv.Node("gpu", corev1.ConditionFalse)
		node.Status.Conditions[0].Message = "node is shutting down"
		node.Labels = map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot, karpv1.NodeInitializedLabelKey: "true", corev1.LabelInstanceTypeStable: "plan"}
		c.edit(node)
		var offerings catalog.UnavailableOfferings

		_, err := spotinterruption.NewController(&offerings).Reconcile(t.Context(), node)

		require.NoError(t, err)
		assert.Equal(t, c.unavailable, offerings.BackOffs(nodeclass.Version{})["plan"].Cause == backoff.Reclaimed, name)
	}
}
