package core_test

import (
	"testing"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestCoreCreatesStaticNodeClaimsOnlyWhileAPlanIsAvailable(t *testing.T) {
	env := coretest.New(t, testenv.In(corev1.LabelInstanceTypeStable, coretest.SmallPlan))
	env.Pool.Spec.Replicas = new(int64(1))
	env.Update(env.Pool)
	gate := controllerOfType[core.StaticController](buildControllers(t, env))
	claimsWithCores := func(cores int) int {
		env.SetLimit("cores", cores)
		_, err := gate.Reconcile(env.Context, env.Pool)
		require.NoError(t, err)
		var claims karpv1.NodeClaimList
		require.NoError(t, env.Client.List(env.Context, &claims))
		return len(claims.Items)
	}

	assert.Zero(t, claimsWithCores(1))
	assert.Equal(t, 1, claimsWithCores(2))
	assert.Equal(t, 1, claimsWithCores(1))

	messages := env.Recorder.Messages("NoPlanAvailable")
	require.Len(t, messages, 1, "a NodePool that has its replicas does not wait")
	assert.Contains(t, messages[0], "NodePool default has 0 of 1 replicas, and waits: CLOUDNATIVE-2xCPU-4GB is over quota")
}
