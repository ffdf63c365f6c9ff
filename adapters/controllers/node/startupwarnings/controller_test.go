package startupwarnings_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/startupwarnings"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAFailedScriptIsReportedOnceAndAMissingCloudControllerAfterItsDeadline(t *testing.T) {
	clk := clocktesting.NewFakeClock(time.Now().Truncate(time.Second))
	node := testenv.Node("web", corev1.ConditionTrue)
	node.CreationTimestamp = metav1.NewTime(clk.Now())
	node.Labels[cloudinit.LabelUserDataFailed] = "true"
	node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized"}}
	recorder := &testenv.Recorder{}
	controller := startupwarnings.NewController(clk, testenv.Kubernetes(node).Build(), recorder)

	result, err := controller.Reconcile(t.Context(), node)
	require.NoError(t, err)
	assert.Empty(t, recorder.Messages("CloudControllerDidNotInitialize"))
	clk.Step(result.RequeueAfter)
	_, err = controller.Reconcile(t.Context(), node)
	require.NoError(t, err)

	assert.Len(t, recorder.Messages("UserDataFailed"), 1)
	assert.Regexp(t, "sub-account probably cannot see the server", recorder.Messages("CloudControllerDidNotInitialize"))
}
