package karpenter_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheSimulatorLaunchesWhatCoreWouldAndShortensItsMessage(t *testing.T) {
	env := coretest.New(t)
	fits := testenv.PendingPod("fits", "cpu=1500m", "memory=3Gi")
	tooLarge := testenv.PendingPod("too-large", "cpu=900")
	env.Create(fits.DeepCopy())
	planned := env.Schedule().NewNodeClaims[0]

	result, err := karpenter.NewSimulator(env.Catalog, env.Class, env.Pool).Simulate(env.Context, []*corev1.Pod{fits, tooLarge})

	require.NoError(t, err)
	require.Len(t, result.Nodes, 1)
	assert.Equal(t, planned.InstanceTypeOptions.OrderByPrice(planned.Requirements)[0].Name, result.Nodes[0].Plan.Name)
	assert.Empty(t, env.Cloud.Servers())
	require.ErrorContains(t, result.Unplaced[tooLarge], "requirements=")
	assert.Regexp(t, `^no instance type has enough resources for \{"cpu":"900"`, karpenter.Brief(result.Unplaced[tooLarge]))
}
