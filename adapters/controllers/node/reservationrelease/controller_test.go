package reservationrelease_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/reservationrelease"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAReservedNodeAdmitsDaemonSetsThenItsPodsThenAll(t *testing.T) {
	env := coretest.New(t)
	controller := reservationrelease.NewController(env.Clock, env.Client, env.Stack, env.InstanceTypes, &state.Losses{})
	env.AddNode("node", coretest.SmallPlan, 0)
	node := &corev1.Node{}
	check := func() (tainted, cordoned bool) {
		_, err := controller.Reconcile(env.Context)
		require.NoError(t, err)
		require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "node"}, node))
		return slices.Contains(node.Spec.Taints, reservation.Taint("a")), node.Spec.Unschedulable
	}
	check()
	node.Labels[v1alpha2.ReservationKey] = "a"
	node.Spec.Taints = []corev1.Taint{reservation.Taint("a")}
	env.Update(node)
	daemonSet := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "agent", UID: "agent"}}
	pod := testenv.PendingPod("web")
	pod.Spec.Tolerations = []corev1.Toleration{reservation.Toleration("a")}
	env.Create(daemonSet, pod)

	tainted, cordoned := check()
	assert.True(t, cordoned && !tainted, "while the DaemonSet has no pod")

	agent := testenv.RunningPod("agent", "node")
	agent.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(daemonSet, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	env.Create(agent)
	tainted, cordoned = check()
	assert.True(t, tainted && !cordoned, "while its pod is pending")

	require.NoError(t, env.Client.Delete(env.Context, pod))
	tainted, cordoned = check()
	assert.False(t, tainted || cordoned, "once its pod is deleted")
	assert.NotContains(t, node.Labels, v1alpha2.ReservationKey)
	assert.NotContains(t, node.Labels, v1alpha2.LabelCordonedForDaemonSets)
}

func TestANodeStaysReservedWhileAPodThatPrefersItsOwnNodeWaitsForThat(t *testing.T) {
	env := coretest.New(t)
	controller := reservationrelease.NewController(env.Clock, env.Client, env.Stack, env.InstanceTypes, &state.Losses{})
	env.AddNode("early", coretest.SmallPlan, 0)
	node := &corev1.Node{}
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "early"}, node))
	node.Labels[v1alpha2.ReservationKey] = "early"
	env.Update(node)
	late := testenv.NodeClaim("late")
	late.Labels[v1alpha2.ReservationKey] = "late"
	pod := testenv.PendingPod("db", "cpu=100m")
	pod.Spec.Tolerations = []corev1.Toleration{reservation.Toleration("late")}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway}}
	env.Create(late, pod)
	isReserved := func() bool {
		_, err := controller.Reconcile(env.Context)
		require.NoError(t, err)
		require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "early"}, node))
		return node.Labels[v1alpha2.ReservationKey] != ""
	}

	assert.True(t, isReserved())
	require.NoError(t, env.Client.Delete(env.Context, late))
	assert.False(t, isReserved())
}

func TestAReplacementIsNotOpenedToABacklogBetweenAPodAndItsSuccessor(t *testing.T) {
	release := func(env *coretest.Environment, pod *corev1.Pod) {
		pod.OwnerReferences = nil
		env.Update(pod)
		require.NoError(t, drain.Release(env.Context, env.Client, pod, env.Clock.Now()))
	}
	for name, tt := range map[string]struct {
		move       func(*coretest.Environment, *testenv.Deployment)
		isReserved bool
	}{
		"it is released": {isReserved: true, move: func(env *coretest.Environment, d *testenv.Deployment) { release(env, d.Pods[0]) }},
		"it is evicted": {isReserved: true, move: func(env *coretest.Environment, d *testenv.Deployment) {
			require.NoError(t, env.Client.Delete(env.Context, d.Pods[0]))
		}},
		"it was evicted a minute ago": {move: func(env *coretest.Environment, d *testenv.Deployment) {
			require.NoError(t, env.Client.Delete(env.Context, d.Pods[0]))
			env.Clock.Step(time.Minute)
		}},
		"its successor has another size": {move: func(env *coretest.Environment, d *testenv.Deployment) {
			release(env, d.Pods[0])
			successor := d.AddPod("", env.Clock.Now())
			successor.Spec = testenv.PendingPod("", "cpu=50m").Spec
			env.Create(successor)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			env := coretest.New(t)
			controller := reservationrelease.NewController(env.Clock, env.Client, env.Stack, env.InstanceTypes, &state.Losses{})
			service := testenv.NewDeployment("service", "old")
			service.Pods[0].Finalizers = []string{"example.com/keep"}
			env.AddNode("old", coretest.SmallPlan, 0)
			env.Create(service.Pods[0], testenv.PendingPod("backlog", "cpu=100m"))
			old := &corev1.Node{}
			require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "old"}, old))
			old.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
			env.Update(old)
			claim := env.AddNode("new", coretest.SmallPlan, 0)
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha2.AnnotationPlannedPods, reservation.Plan(service.Pods).Encode())
			env.Update(claim)
			node := &corev1.Node{}
			require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "new"}, node))
			node.Labels[v1alpha2.ReservationKey] = "a"
			env.Update(node)

			tt.move(env, service)
			_, err := controller.Reconcile(env.Context)

			require.NoError(t, err)
			require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "new"}, node))
			assert.Equal(t, tt.isReserved, reservation.IsReserved(node.Labels))
		})
	}
}
