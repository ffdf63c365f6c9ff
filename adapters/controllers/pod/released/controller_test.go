package released_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/released"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAReleasedPodIsReturnedOrDeletedOnceItsMoveHasEnded(t *testing.T) {
	for name, each := range map[string]struct {
		isLeaving bool
		arrange   func(*coretest.Environment, *testenv.Deployment)
		want      string
	}{
		"the move goes on":      {true, func(*coretest.Environment, *testenv.Deployment) {}, "released"},
		"the move was given up": {false, func(*coretest.Environment, *testenv.Deployment) {}, "returned"},
		"scaled to zero": {true, func(env *coretest.Environment, d *testenv.Deployment) {
			d.Spec.Replicas = new(int32(0))
			env.Update(d.Deployment)
		}, "returned"},
		"the Deployment is gone, but not yet its ReplicaSet": {true, func(env *coretest.Environment, d *testenv.Deployment) {
			require.NoError(t, env.Client.Delete(env.Context, d.Deployment))
		}, "deleted"},
	} {
		env := coretest.New(t)
		node := testenv.Node("a", corev1.ConditionTrue)
		kube.SetTaint(node, karpv1.DisruptedNoScheduleTaint, each.isLeaving)
		solo := testenv.NewDeployment("solo", "a")
		solo.Pods[0].OwnerReferences = nil
		env.Create(append([]client.Object{node}, solo.Objects()...)...)
		require.NoError(t, drain.Release(env.Context, env.Client, solo.Pods[0], env.Clock.Now()))
		each.arrange(env, solo)

		_, err := (released.NewController(env.Client, env.Snapshots)).Reconcile(env.Context)

		require.NoError(t, err)
		var pod corev1.Pod
		got := "released"
		if apierrors.IsNotFound(env.Client.Get(env.Context, client.ObjectKeyFromObject(solo.Pods[0]), &pod)) {
			got = "deleted"
		} else if maps.Equal(pod.Labels, solo.ReplicaSet.Spec.Template.Labels) && len(pod.Annotations) == 0 {
			got = "returned"
		}
		assert.Equal(t, each.want, got, name)
	}
}
