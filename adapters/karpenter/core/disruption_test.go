package core_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestCoresMethodsCountNoStoppedNodeAsUnhealthy(t *testing.T) {
	stopped := testenv.Node("stopped", corev1.ConditionUnknown)
	stopped.Spec.Taints = []corev1.Taint{kube.OutOfServiceTaint}
	kubeClient := testenv.Kubernetes(stopped, testenv.Node("broken", corev1.ConditionUnknown)).Build()

	var nodes corev1.NodeList
	require.NoError(t, core.RunningNodesClient{Client: kubeClient}.List(t.Context(), &nodes))

	require.Len(t, nodes.Items, 1)
	assert.Equal(t, "broken", nodes.Items[0].Name)
}

func TestTheNodesThatCountForBudgetsAreCores(t *testing.T) {
	for name, c := range map[string]struct {
		isInitialized bool
		condition     string
	}{
		"running":     {true, karpv1.ConditionTypeRegistered},
		"starting":    {false, karpv1.ConditionTypeRegistered},
		"rebooting":   {false, karpv1.ConditionTypeRebooting},
		"terminating": {true, karpv1.ConditionTypeInstanceTerminating},
	} {
		env := coretest.New(t)
		claim := env.AddNode("a", coretest.SmallPlan, 0)
		claim.StatusConditions().SetTrue(c.condition)
		env.Cluster.UpdateNodeClaim(claim)
		node := env.Cluster.DeepCopyNodes()[0]
		node.Node.Labels[karpv1.NodeInitializedLabelKey] = strconv.FormatBool(c.isInitialized)

		sizes, _ := coredisruption.NodePoolStatsFromNodes([]*state.StateNode{node}, karpv1.DisruptionReasonEmpty)

		assert.Equal(t, sizes[env.Pool.Name] == 1, core.CountsForBudgets(node), name)
	}
}

func TestAPodThatWaitsOnALimitIsHiddenFromConsolidation(t *testing.T) {
	env := coretest.New(t)
	waiting := testenv.PendingPod("waiting")
	env.Create(waiting, testenv.PendingPod("new"))
	env.Cluster.MarkPodSchedulingDecisions(env.Context, map[*corev1.Pod]error{waiting: assert.AnError}, nil, nil)

	pods, err := nodeutils.GetProvisionablePods(env.Context, env.Stack.SchedulablePodsClient())

	require.NoError(t, err)
	require.Len(t, pods, 1)
	assert.Equal(t, "new", pods[0].Name)
}

func TestACommandEndsEvenIfItsFirstNodeClaimIsGone(t *testing.T) {
	env := coretest.New(t)
	claim := env.AddNode("old", coretest.SmallPlan, time.Hour)
	emptiness := env.Stack.Methods(env.Context)[1]
	candidates, _, err := env.Stack.Candidates(env.Context, emptiness)
	require.NoError(t, err)
	env.Stack.Queue.ProviderIDToCommand[claim.Status.ProviderID] = &coredisruption.Command{Method: emptiness, Candidates: candidates, CreationTimestamp: env.Clock.Now()}
	env.Stack.Guard(drain.NewGate(env.Clock, env.Client, env.Recorder, &testenv.Meter{}, env.Catalog, env.Snapshots, env.History, 0))
	require.NoError(t, env.Client.Delete(env.Context, claim))

	reconciler := reconcile.AsReconciler(env.Stack.QueueClient(), env.Stack.Queue)
	_, err = reconciler.Reconcile(env.Context, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})

	require.NoError(t, err)
	assert.True(t, env.Stack.Queue.IsEmpty())
}
