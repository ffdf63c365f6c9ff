package nodeclaim_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func TestAnInterruptionIsReportedWhateverCoreDoesMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string]func(client.Client, *karpv1.NodeClaim) error{
		"changes the NodeClaim": func(c client.Client, claim *karpv1.NodeClaim) error { return c.Update(t.Context(), claim) },
		"removes the NodeClaim": func(c client.Client, claim *karpv1.NodeClaim) error { return c.Delete(t.Context(), claim) },
	} {
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "n1"}}
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		raced := false
		api := fake.NewClientBuilder().WithObjects(claim).WithInterceptorFuncs(interceptor.Funcs{
			Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
				if !raced {
					raced = true
					require.NoError(t, meanwhile(c, claim), name)
				}
				return c.Patch(ctx, object, patch, options...)
			},
		}).Build()
		var recorder testenv.Recorder

		err := newClaims(api, &recorder).Interrupt(t.Context(), nodeclaim.Identity(claim), "it was stopped")

		require.NoError(t, err, name)
		assert.Equal(t, []string{"it was stopped"}, recorder.Messages("Interrupted"), name)
		assert.True(t, apierrors.IsNotFound(api.Get(t.Context(), client.ObjectKeyFromObject(claim), claim)), name)
	}
}

func TestAStoppedNodesPodsAndVolumesAreFreedUntilItsServerRunsAgain(t *testing.T) {
	claim := testenv.NodeClaim("a")
	pinned := testenv.Replica("pinned", "a")
	pinned.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	daemon := testenv.RunningPod("agent", "a")
	daemon.OwnerReferences = testenv.OwnedBy("DaemonSet", "agent")
	node := testenv.Node("a", corev1.ConditionUnknown)
	api := testenv.Kubernetes(claim, node, pinned, daemon).Build()
	claims := newClaims(api, &testenv.Recorder{})
	deleteAt := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	read := func() (launched ports.LaunchedClaim, keptBy protection.Cause, isOutOfService bool) {
		all, err := claims.Launched(t.Context())
		require.NoError(t, err)
		blocker, err := claims.KeptBy(t.Context(), nodeclaim.Identity(claim))
		require.NoError(t, err)
		require.NoError(t, api.Get(t.Context(), client.ObjectKeyFromObject(node), node))
		return all[0], blocker.Cause, kube.HasTaint(node, kube.OutOfServiceTaint)
	}

	require.NoError(t, claims.Vacate(t.Context(), nodeclaim.Identity(claim), deleteAt, "it was stopped"))

	var pods corev1.PodList
	require.NoError(t, api.List(t.Context(), &pods))
	require.Len(t, pods.Items, 1)
	assert.Equal(t, "agent", pods.Items[0].Name)
	launched, keptBy, isOutOfService := read()
	assert.Equal(t, deleteAt, launched.DeleteAt)
	assert.Equal(t, protection.DoNotDisrupt, keptBy, "the pod is remembered")
	assert.True(t, isOutOfService)

	require.NoError(t, claims.Resume(t.Context(), nodeclaim.Identity(claim)))
	_, _, isOutOfService = read()
	assert.True(t, isOutOfService, "repair would take the node while it boots")
	node.Status.Conditions = testenv.Node("a", corev1.ConditionTrue).Status.Conditions
	require.NoError(t, api.Status().Update(t.Context(), node))
	require.NoError(t, claims.Resume(t.Context(), nodeclaim.Identity(claim)))

	launched, keptBy, isOutOfService = read()
	assert.Zero(t, launched.DeleteAt)
	assert.Empty(t, keptBy)
	assert.False(t, isOutOfService)
}

func newClaims(api client.Client, recorder events.Recorder) *nodeclaim.Claims {
	terminator := nodeclaim.NewTerminator(clock.RealClock{}, api, recorder, launch.NewPauses(), &testenv.Meter{})
	return nodeclaim.NewClaims(api, api, recorder, testenv.Snapshots(api), terminator)
}
