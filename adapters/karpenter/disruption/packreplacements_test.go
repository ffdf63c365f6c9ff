package disruption_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheReplacementsOfADriftedNodeArePackedForItsOwnPodsOnly(t *testing.T) {
	env := newEnvironment(t)
	claim := env.AddNode("old", "CLOUDNATIVE-16xCPU-32GB", 0)
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted)
	env.Update(claim)
	for i := range 3 {
		env.Create(testenv.Replica(fmt.Sprint("api", i), "old", "cpu=3500m"))
	}
	env.Create(testenv.PendingPod("foreign", "cpu=3500m"))

	commands := env.Disrupt(env.coreDrift())

	require.Len(t, commands, 1)
	require.Len(t, commands[0].Replacements, 3)
	for _, replacement := range commands[0].Replacements {
		require.Len(t, replacement.Pods, 1)
		assert.Equal(t, "old", replacement.Pods[0].Spec.NodeName)
	}
}

func TestReplacementsAreReservedIfOtherPodsMayBeEvictedAtTheSameTime(t *testing.T) {
	for name, each := range map[string]struct {
		budget, otherRequest    string
		oneIsDeleting, reserved bool
	}{
		"different pods, two nodes at once":         {budget: "2", otherRequest: "cpu=1500m", reserved: true},
		"different pods, the budget is partly used": {budget: "2", otherRequest: "cpu=1500m", oneIsDeleting: true, reserved: true},
		"different pods, one node at once":          {budget: "1", otherRequest: "cpu=1500m"},
		"alike pods, two nodes at once":             {budget: "2", otherRequest: "cpu=3500m"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: each.budget}}
			env.Update(env.Pool)
			for node, request := range map[string]string{"first": "cpu=3500m", "second": each.otherRequest} {
				claim := env.AddNode(node, "STARTER-4xCPU-8GB", 0)
				claim.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted)
				env.Update(claim)
				env.Create(testenv.Replica("on-"+node, node, request))
			}
			if each.oneIsDeleting {
				env.Cluster.MarkForDeletion(env.AddNode("deleting", coretest.SmallPlan, 0).Status.ProviderID)
			}

			commands := env.Disrupt(env.coreDrift())

			require.Len(t, commands, 1)
			require.Len(t, commands[0].Replacements, 1)
			assert.Equal(t, each.reserved, staysReserved(t, commands[0]))
		})
	}
}

func TestAReplacementIsReservedIfADeletingNodeStillHasOtherPods(t *testing.T) {
	for name, each := range map[string]struct {
		otherRequest string
		reserved     bool
	}{
		"different pods": {otherRequest: "cpu=100m", reserved: true},
		"alike pods":     {otherRequest: "cpu=3500m"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "2"}}
			env.Update(env.Pool)
			drifted := env.AddNode("drifted", "STARTER-4xCPU-8GB", 0)
			drifted.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted)
			env.Update(drifted)
			env.Create(testenv.Replica("on-drifted", "drifted", "cpu=3500m"))
			deleting := env.AddNode("deleting", "STARTER-4xCPU-8GB", 0)
			env.Create(testenv.Replica("on-deleting", "deleting", each.otherRequest))
			env.Cluster.MarkForDeletion(deleting.Status.ProviderID)

			commands := env.Disrupt(env.coreDrift())

			require.Len(t, commands, 1)
			require.Len(t, commands[0].Replacements, 1)
			assert.Equal(t, each.reserved, staysReserved(t, commands[0]))
		})
	}
}

func TestAReservedNodeIsNotRemovedAsEmpty(t *testing.T) {
	env := newEnvironment(t)
	env.config.BillingPeriod = 0
	env.AddNode("free", coretest.SmallPlan, 0)
	env.AddNode("reserved", coretest.SmallPlan, 0)
	node := &corev1.Node{}
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "reserved"}, node))
	node.Labels[v1alpha2.ReservationKey] = "abc"
	env.Update(node)

	assert.Equal(t, []string{"free"}, env.disrupted(env.wrap(emptiness())))
}

// staysReserved asserts that the replacement starts reserved. It reports whether it stays so during the drain, even if no other pod waits.
func staysReserved(t *testing.T, command coredisruption.Command) bool {
	t.Helper()
	assert.NotEmpty(t, command.Replacements[0].Labels[v1alpha2.ReservationKey])
	return command.Replacements[0].Annotations[v1alpha2.AnnotationReservationHold] == ""
}
