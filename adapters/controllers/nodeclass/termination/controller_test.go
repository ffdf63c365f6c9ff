package termination_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/termination"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestADeletedNodeClassStaysUntilItsLastNodeClaimIsGone(t *testing.T) {
	class := testenv.NodeClass()
	class.Finalizers = []string{"upcloud.com/nodeclass-finalizer"}
	claim := testenv.NodeClaim("web")
	other := testenv.NodeClaim("other")
	other.Spec.NodeClassRef.Name = "other"
	kubeClient := testenv.Kubernetes(class, claim, other).Build()
	recorder := &testenv.Recorder{}
	existsAfterReconcile := func() bool {
		require.NoError(t, kubeClient.Get(t.Context(), client.ObjectKeyFromObject(class), class))
		_, err := termination.NewController(kubeClient, recorder).Reconcile(t.Context(), class)
		require.NoError(t, err)
		return kubeClient.Get(t.Context(), client.ObjectKeyFromObject(class), class) == nil
	}
	require.True(t, existsAfterReconcile())
	assert.Contains(t, class.Finalizers, v1alpha2.Finalizer)

	require.NoError(t, kubeClient.Delete(t.Context(), class))
	require.True(t, existsAfterReconcile())
	assert.Regexp(t, ": web$", recorder.Messages("WaitingOnNodeClaims")[0])

	require.NoError(t, kubeClient.Delete(t.Context(), claim))
	assert.False(t, existsAfterReconcile())
}

func TestTheFinalizerStaysIfNodeClaimsCannotBeListed(t *testing.T) {
	class := testenv.NodeClass()
	class.Finalizers = []string{v1alpha2.Finalizer}
	class.DeletionTimestamp = new(metav1.Now())
	kubeClient := testenv.Kubernetes(class).WithInterceptorFuncs(testenv.FailingLists[*karpv1.NodeClaimList]()).Build()

	_, err := termination.NewController(kubeClient, &testenv.Recorder{}).Reconcile(t.Context(), class)

	require.Error(t, err)
	assert.NoError(t, kubeClient.Get(t.Context(), client.ObjectKeyFromObject(class), class))
}
