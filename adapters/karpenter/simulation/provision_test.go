package simulation_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheSimulatorLaunchesWhatCoreWouldAndShortensItsMessage(t *testing.T) {
	env := coretest.New(t)
	fits := testenv.PendingPod("fits", "cpu=1500m", "memory=3Gi")
	tooLarge := testenv.PendingPod("too-large", "cpu=900")
	env.Create(fits.DeepCopy())
	planned := env.Schedule().NewNodeClaims[0]

	cluster, err := simulation.NewOffline(env.Context, env.Catalog, spending.NothingStored(), []client.Object{env.Class, env.Pool})
	require.NoError(t, err)

	result, err := cluster.Provision(env.Context, []*corev1.Pod{fits, tooLarge})

	require.NoError(t, err)
	require.Len(t, result.Nodes, 1)
	assert.Equal(t, planned.InstanceTypeOptions.OrderByPrice(planned.Requirements)[0].Name, result.Nodes[0].Plan.Name)
	assert.Empty(t, env.Cloud.Servers())
	require.ErrorContains(t, result.Unplaced[tooLarge], "requirements=")
	assert.Regexp(t, `^in NodePool default, no plan has enough resources for \{"cpu":"900"`, cluster.WhyUnplaced(env.Context, tooLarge, result.Unplaced[tooLarge]))
	assert.Regexp(t, `^no instance type has enough resources for \{"cpu":"900"`, cluster.WhyUnplaced(env.Context, fits, result.Unplaced[tooLarge]), "core's text is the last resort")
}
