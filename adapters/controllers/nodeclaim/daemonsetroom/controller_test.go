package daemonsetroom_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/daemonsetroom"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// addDaemonSet stores a DaemonSet with a pod that has been pending for node "a" for a minute.
func addDaemonSet(env *coretest.Environment, request string, edit func(*corev1.PodSpec)) *corev1.Pod {
	pod := testenv.PendingPod("agent-x", request)
	edit(&pod.Spec)
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "agent", UID: "agent"}}
	set.Spec.Template.Spec = *pod.Spec.DeepCopy()
	pod.OwnerReferences = testenv.OwnedBy("DaemonSet", "agent")
	pod.CreationTimestamp = metav1.NewTime(env.Clock.Now().Add(-time.Minute))
	pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: "v1"}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"a"}}}}},
	}}}
	env.Create(set, pod)
	return pod
}

func driftOf(t *testing.T, env *coretest.Environment) string {
	t.Helper()
	controller := daemonsetroom.NewController(env.Clock, env.Stack, env.Planner(provisioning.NoRefusals), env.History)
	_, err := controller.Reconcile(env.Context)
	require.NoError(t, err)
	var claim karpv1.NodeClaim
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "a"}, &claim))
	drifted, err := env.Provider.GetDriftStatus(env.Context, &claim)
	require.NoError(t, err)
	return string(drifted.Reason)
}

func TestANodeDriftsForADaemonSetOnlyIfAReplacementWouldHelp(t *testing.T) {
	for name, each := range map[string]struct {
		request, selector, launchedFor string
		drifts                         bool
	}{
		"it lacks room":                     {request: "cpu=500m", drifts: true},
		"it would fit":                      {request: "cpu=10m"},
		"no plan holds it":                  {request: "cpu=500"},
		"new nodes are not planned with it": {request: "cpu=500m", selector: "set-by-an-agent"},
		"the node was launched for it":      {request: "cpu=500m", launchedFor: "default/agent@v1"},
		"it has grown since":                {request: "cpu=500m", launchedFor: "default/agent@v0", drifts: true},
	} {
		env := coretest.New(t)
		claim := env.AddNode("a", coretest.SmallPlan, time.Hour)
		claim.Annotations[v1alpha2.AnnotationRoomFor] = each.launchedFor
		env.Update(claim)
		env.AddReplicas("web", "a", 1, "cpu=1700m")
		pod := addDaemonSet(env, each.request, func(spec *corev1.PodSpec) {
			if each.selector != "" {
				spec.NodeSelector = map[string]string{each.selector: "true"}
			}
		})

		assert.Equal(t, each.drifts, driftOf(t, env) == "DaemonSetDoesNotFit", name)

		require.NoError(t, env.Client.Delete(env.Context, pod))
		assert.Empty(t, driftOf(t, env), name)
	}
}
