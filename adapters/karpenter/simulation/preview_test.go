package simulation_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// previewOf simulates the Environment's cluster with edits of its NodePool and NodeClass.
func previewOf(t *testing.T, env *coretest.Environment, edits ...client.Object) simulation.PreviewResult {
	t.Helper()
	var objects []client.Object
	for _, list := range []client.ObjectList{
		&v1alpha2.UpCloudNodeClassList{}, &karpv1.NodePoolList{}, &karpv1.NodeClaimList{}, &corev1.NodeList{}, &corev1.PodList{}, &policyv1.PodDisruptionBudgetList{},
		&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{},
	} {
		require.NoError(t, env.Client.List(env.Context, list))
		require.NoError(t, meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			objects = append(objects, object)
			return nil
		}))
	}
	cluster, err := simulation.New(env.Context, env.Catalog, spending.NothingStored(), objects)
	require.NoError(t, err)
	result, err := cluster.Preview(env.Context, simulation.PreviewInput{Edits: edits, Hold: env.Hold, Loads: env.Loads.Get()})
	require.NoError(t, err)
	return result
}

// fullFleet has three full nodes, in a NodePool that consolidates only empty ones.
func fullFleet(t *testing.T) *coretest.Environment {
	t.Helper()
	env := coretest.New(t)
	env.Pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty
	env.Update(env.Pool)
	for node, workload := range map[string]string{"a": "web", "b": "web", "c": "db"} {
		claim := env.AddNode(node, coretest.SmallPlan, time.Minute)
		claim.Annotations[karpv1.NodePoolHashAnnotationKey] = env.Pool.Hash()
		claim.Annotations[karpv1.NodePoolHashVersionAnnotationKey] = karpv1.NodePoolHashVersion
		env.Update(claim)
		env.AddReplicas(workload, node, 1, "cpu=1500m")
	}
	return env
}

func TestAPreviewOfNoEditOfAFleetAtRestIsEmpty(t *testing.T) {
	env := fullFleet(t)

	// An empty map gives another hash than none.
	env.Pool.Spec.Template.Labels = map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		var claim karpv1.NodeClaim
		require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: name}, &claim))
		claim.Annotations[karpv1.NodePoolHashAnnotationKey] = env.Pool.Hash()
		env.Update(&claim)
	}

	result := previewOf(t, env, env.Pool, env.Class)

	assert.Empty(t, result.Nodes)
	assert.Equal(t, 3, result.Total().NodesAfter)
	assert.InDelta(t, result.Total().PerHourBefore, result.Total().PerHourAfter, 0)
}

func TestAPreviewNamesTheFieldTheWorkloadsAndTheRounds(t *testing.T) {
	env := fullFleet(t)
	env.Pool.Spec.Template.Labels = map[string]string{"team": "shop"}
	// The second budget is closed for 23 hours a day.
	env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "2"}, {Nodes: "0", Schedule: new("0 0 * * *"), Duration: &metav1.Duration{Duration: 23 * time.Hour}}}

	result := previewOf(t, env, env.Pool)

	require.Len(t, result.Nodes, 3)
	assert.Equal(t, "spec.template.metadata.labels of NodePool default changed", result.Nodes[0].Cause)
	assert.Equal(t, []simulation.Workload{{Name: "default/web", Pods: 1}}, result.Nodes[0].Workloads)
	assert.Equal(t, []simulation.Workload{{Name: "default/db", Pods: 1, IsOnlyReplica: true}}, result.Nodes[2].Workloads)
	assert.Empty(t, result.Nodes[2].Blocked)
	assert.Equal(t, 2, result.Total().Rounds)
	assert.Equal(t, 3, result.Total().NodesAfter)
	assert.Len(t, env.Cloud.Servers(), 3)
}

func TestAPreviewSaysWhatBlocksADriftedNode(t *testing.T) {
	for want, arrange := range map[string]func(*coretest.Environment){
		"Pdb prevents pod evictions":           func(env *coretest.Environment) { env.BlockEvictions("db") },
		"pod default/build runs to completion": func(env *coretest.Environment) { env.Create(testenv.JobPod("build", "c")) },
		"budgets allow no replacement":         func(env *coretest.Environment) { env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0"}} },
		"No replacement can be launched":       func(env *coretest.Environment) { env.SetLimit("cores", 6) },
	} {
		env := fullFleet(t)
		arrange(env)
		env.Class.Spec.UserData = "#!/bin/sh\ntrue"

		result := previewOf(t, env, env.Class, env.Pool)

		require.Equal(t, 3, result.Replaced(), want)
		assert.Equal(t, []string{"spec.userData"}, result.Nodes[2].Fields)
		assert.Contains(t, result.Nodes[2].Blocked, want)
		assert.Equal(t, strings.HasPrefix(want, "Pdb"), slices.Equal([]string{"db"}, result.Nodes[2].Workloads[0].BlockingPDBs), want)
		assert.Equal(t, strings.HasPrefix(want, "No"), strings.Contains(strings.Join(result.OverQuota, ""), "6 of 6 are in use"), want)
	}
}

func TestAPreviewShowsRebalancingAndEmptyNodes(t *testing.T) {
	env := coretest.New(t)
	env.AddOversizedNode("large", time.Minute)
	env.AddNode("empty", coretest.SmallPlan, time.Minute)

	result := previewOf(t, env)

	require.Len(t, result.Nodes, 2)
	assert.Equal(t, []simulation.Reason{simulation.Empty, simulation.Rebalanced}, []simulation.Reason{result.Nodes[0].Reason, result.Nodes[1].Reason})
	assert.Equal(t, 1, result.Replaced())
	assert.Equal(t, 4, result.NewNodes[0].Count)
	assert.Less(t, result.Total().PerHourAfter, 0.8*result.Nodes[1].PerHour)
}

func TestAPreviewMovesASingleReplicaButNoJob(t *testing.T) {
	for moved, objects := range map[int][]client.Object{1: testenv.NewDeployment("solo", "a").Objects(), 0: {testenv.JobPod("build", "a")}} {
		env := coretest.New(t)
		env.AddNode("a", coretest.LargePlan, time.Minute)
		env.Create(objects...)

		assert.Len(t, previewOf(t, env).Nodes, moved)
	}
}

func TestAPreviewKeepsRoomForTheStoredPeak(t *testing.T) {
	for peakMilliCPU, removed := range map[int64]int{1000: 1, 3000: 0} {
		env := coretest.New(t)
		env.Hold = billing.Hold(billing.Hour)
		env.Pool.Annotations = map[string]string{v1alpha2.AnnotationRebalance: "false"}
		env.Pool.Spec.Template.Spec.Requirements = append(env.Pool.Spec.Template.Spec.Requirements, testenv.In(corev1.LabelInstanceTypeStable, coretest.SmallPlan))
		env.Update(env.Pool)
		for _, node := range []string{"a", "b"} {
			env.AddNode(node, coretest.SmallPlan, time.Minute)
			env.AddReplicas("web", node, 1, "cpu=500m")
		}
		history := load.History{Present: offer.Size{MilliCPU: peakMilliCPU}}.WithRequests(offer.Size{MilliCPU: 1000}, billing.Hour, time.Now())
		env.Loads.Set(map[string]load.History{env.Pool.Name: history})

		assert.Len(t, previewOf(t, env).Nodes, removed, peakMilliCPU)
	}
}
