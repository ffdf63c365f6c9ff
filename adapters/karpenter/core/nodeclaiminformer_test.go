package core_test

import (
	"testing"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAStalledLaunchKeepsItsOwnPodsAndStopsNoOthers(t *testing.T) {
	for name, stall := range map[string]func(*coretest.Environment, *karpv1.NodeClaim){
		"no answer": func(env *coretest.Environment, _ *karpv1.NodeClaim) { env.Clock.Step(21 * time.Second) },
		"an error": func(env *coretest.Environment, claim *karpv1.NodeClaim) {
			claim.StatusConditions().SetUnknownWithReason(karpv1.ConditionTypeLaunched, "Outage", "500")
			require.NoError(t, env.Client.Update(env.Context, claim))
		},
	} {
		env := coretest.New(t)
		env.Create(testenv.PendingPod("own", "cpu=500m"))
		claim := env.Schedule().NewNodeClaims[0].ToNodeClaim()
		claim.Name = "a"
		claim.UID = "a"
		claim.CreationTimestamp = metav1.NewTime(env.Clock.Now())
		claim.StatusConditions()
		require.NoError(t, env.Client.Create(env.Context, claim))
		controller := controllerOfType[core.NodeClaimInformer](buildControllers(t, env))
		isSynced := func() bool {
			_, err := controller.Reconcile(env.Context, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
			require.NoError(t, err)
			return env.Cluster.Synced(env.Context)
		}
		require.False(t, isSynced(), name)

		stall(env, claim)
		require.True(t, isSynced(), name)
		env.Create(testenv.PendingPod("other", "cpu=100m"))
		results := env.Schedule()
		require.Len(t, results.NewNodeClaims, 1, name)
		assert.Equal(t, "other", results.NewNodeClaims[0].Pods[0].Name, name)
		capacity := env.Cluster.NodePoolResourcesFor(testenv.Name)
		assert.Positive(t, capacity.Cpu().Value(), name)

		claim.Status.ProviderID = testenv.NodeClaim("a").Status.ProviderID
		require.NoError(t, env.Client.Update(env.Context, claim))
		require.True(t, isSynced(), name)
		nodes := env.Cluster.DeepCopyNodes()
		require.Len(t, nodes, 1, name)
		assert.Equal(t, claim.Status.ProviderID, nodes[0].ProviderID(), name)
	}
}
