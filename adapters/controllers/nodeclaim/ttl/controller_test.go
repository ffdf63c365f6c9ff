package ttl_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/ttl"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func reconcileOnce(t *testing.T, env *coretest.Environment, claim *karpv1.NodeClaim) time.Duration {
	t.Helper()
	result, err := (ttl.NewController(env.Clock, env.Client, env.Cluster, billing.TTL(time.Hour))).Reconcile(env.Context, claim)
	require.NoError(t, err)
	return result.RequeueAfter
}

func TestTheTimerRestartsOnlyForANodeThatHasPodsOrIsAboutToGetSome(t *testing.T) {
	env := coretest.New(t)
	for name, c := range map[string]struct {
		arrange func(*karpv1.NodeClaim)
		next    time.Duration
	}{
		"empty":     {func(*karpv1.NodeClaim) {}, 5 * time.Second},
		"busy":      {func(claim *karpv1.NodeClaim) { env.Create(testenv.RunningPod("web", claim.Name)) }, time.Hour},
		"nominated": {func(claim *karpv1.NodeClaim) { env.Cluster.NominateNodeForPod(env.Context, claim.Status.ProviderID) }, time.Hour},
	} {
		claim := env.AddNode(name, coretest.SmallPlan, 40*time.Minute)
		require.Equal(t, 20*time.Minute, reconcileOnce(t, env, claim))
		env.Clock.Step(20 * time.Minute)
		c.arrange(claim)

		reconcileOnce(t, env, claim)

		assert.Equal(t, c.next, reconcileOnce(t, env, claim), name)
	}
}

func TestAnExpiredNodeThatIsBeingDeletedIsTaintedOnce(t *testing.T) {
	env := coretest.New(t)
	claim := env.AddNode("a", coretest.SmallPlan, time.Hour)
	claim.DeletionTimestamp = new(metav1.Now())

	reconcileOnce(t, env, claim)
	reconcileOnce(t, env, claim)

	var node corev1.Node
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "a"}, &node))
	assert.Equal(t, []corev1.Taint{{Key: v1alpha2.TaintDecommissioning, Effect: corev1.TaintEffectNoSchedule}}, node.Spec.Taints)
}
