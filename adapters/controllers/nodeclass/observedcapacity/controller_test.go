package observedcapacity_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/observedcapacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func node(name, class, memory string) *corev1.Node {
	n := testenv.Node(name, corev1.ConditionTrue)
	n.Labels = map[string]string{v1alpha2.LabelNodeClass: class, v1alpha2.LabelMemory: "4096"}
	n.Status.Capacity = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
	return n
}

func TestTheSmallestPlausibleReportIsStoredAndOutlivesItsNode(t *testing.T) {
	class := testenv.NodeClass()
	kubeClient := testenv.Kubernetes(class,
		node("a", class.Name, "4000Mi"), node("b", class.Name, "3900Mi"), node("broken", class.Name, "1Mi"), node("other", "other", "3800Mi")).Build()
	controller := observedcapacity.NewController(kubeClient)

	_, err := controller.Reconcile(t.Context(), class)
	require.NoError(t, err)
	version := class.ResourceVersion
	require.NoError(t, kubeClient.DeleteAllOf(t.Context(), &corev1.Node{}))
	_, err = controller.Reconcile(t.Context(), class)
	require.NoError(t, err)

	require.NoError(t, kubeClient.Get(t.Context(), client.ObjectKeyFromObject(class), class))
	assert.Equal(t, []v1alpha2.ObservedCapacity{{Resource: "memory", NominalBytes: 4096 << 20, ReportedBytes: 3900 << 20}}, class.Status.ObservedCapacity)
	assert.Equal(t, version, class.ResourceVersion, "an unchanged status is not written")
}
