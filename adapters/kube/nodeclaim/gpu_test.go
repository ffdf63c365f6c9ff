package nodeclaim_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/rig"
)

func TestAGPUNodeGetsHalfAnHourToReportAGPU(t *testing.T) {
	for name, c := range map[string]struct {
		capacity             corev1.ResourceList
		initialized, optsOut bool
		removed              bool
	}{
		"none":                        {removed: true},
		"none, and no pod wanted one": {initialized: true, removed: true},
		"a plugin that finds none":    {capacity: corev1.ResourceList{"nvidia.com/gpu": {}}, removed: true},
		"a plugin that is restarting": {capacity: corev1.ResourceList{"nvidia.com/gpu": {}}, initialized: true},
		"a partitioned GPU":           {capacity: corev1.ResourceList{"nvidia.com/mig-1g.10gb": resource.MustParse("7")}},
		"do-not-repair":               {optsOut: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Capacity: c.capacity}}
			claim := &karpv1.NodeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{v1alpha2.LabelGPUCount: "1"}}, Status: karpv1.NodeClaimStatus{NodeName: "n"},
			}
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
			if c.initialized {
				claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
			}
			if c.optsOut {
				node.Annotations = map[string]string{karpv1.DoNotRepairAnnotationKey: "true"}
			}
			kube, recorder := fake.NewClientBuilder().WithObjects(claim, node).Build(), &rig.Recorder{}
			controller := nodeclaim.NewGPUController(kube, recorder)

			result, err := controller.Reconcile(t.Context(), claim)
			require.NoError(t, err)
			require.Equal(t, 30*time.Minute, result.RequeueAfter)
			time.Sleep(result.RequeueAfter)
			_, err = controller.Reconcile(t.Context(), claim)

			require.NoError(t, err)
			assert.Equal(t, c.removed, kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim) != nil, name)
			assert.Equal(t, c.removed, len(recorder.Messages("GPUNotReported")) == 1, name)
		})
	}
}
