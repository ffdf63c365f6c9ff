package provisioning_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func withPriority(priority int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Priority = &priority }
}

// bounds each allow a node for one pod of six cores and 12 GiB, and not for all other pods as well.
var bounds = map[string]func(*environment){
	"a limit on cores": func(e *environment) { e.Pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse("8")} },
	"a limit on nodes": func(e *environment) {
		e.Pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("1")}
		e.Pool.Spec.Template.Spec.Requirements = append(e.Pool.Spec.Template.Spec.Requirements, testenv.In(v1alpha2.LabelCPU, "2", "4", "8"))
	},
	"quota":         func(e *environment) { e.SetLimit("cores", 8) },
	"a spend limit": func(e *environment) { e.Pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "0.13"} },
}

func TestAtAnyBoundTheHigherPriorityGetsTheNode(t *testing.T) {
	for name, bound := range bounds {
		t.Run(name, func(t *testing.T) {
			e := newEnvironment(t)
			bound(e)
			e.Update(e.Pool)
			e.addPods("urgent", 1, withPriority(1), "cpu=6", "memory=12Gi")
			e.addPods("filler", 40, nil, "cpu=600m", "memory=512Mi")
			e.addPods("large-filler", 1, nil, "cpu=7")
			e.addPods("impossible", 1, withPriority(2), "cpu=500")

			e.provision()

			assert.Len(t, e.reservationsOf("urgent0"), 1)
		})
	}
}

func TestAtAnyBoundAPodThatHasLostItsNodeComesFirst(t *testing.T) {
	for name, bound := range bounds {
		t.Run(name, func(t *testing.T) {
			e := newEnvironment(t)
			bound(e)
			e.Update(e.Pool)
			pod := testenv.PendingPod("service", "cpu=6", "memory=12Gi")
			e.Create(pod)
			e.losses.Add(displacement.Loss{Workload: purchase.WorkloadOf(pod), Pods: 1, Until: e.Clock.Now()}, e.Clock.Now())
			e.addPods("backlog", 40, withPriority(1), "cpu=600m", "memory=512Mi")

			e.provision()

			assert.Len(t, e.reservationsOf("service"), 1)
		})
	}
}

func TestALimitThatDoesNotBindChangesNothing(t *testing.T) {
	preferApart := func(pod *corev1.Pod) {
		term := corev1.WeightedPodAffinityTerm{Weight: 1, PodAffinityTerm: onePerNode("db")[0]}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{term}}}
	}
	for cores, nodes := range map[string]int{"64": 3, "6": 3, "4": 1} {
		e := newEnvironment(t)
		e.Pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse(cores)}
		e.Update(e.Pool)
		e.addPods("db", 3, preferApart, "cpu=1", "memory=2Gi")

		assert.Len(t, e.provision(), nodes, "with %s cores", cores)
	}
}

func TestTheNextNodePoolIsUsedOnlyOnceALimitBinds(t *testing.T) {
	apart := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, Protocol: corev1.ProtocolTCP}}
	}
	for cores, want := range map[string][]string{"8": {"first", "first"}, "2": {"default", "first"}} {
		e := newEnvironment(t)
		first := e.addPool("first", 10)
		first.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse(cores)}
		e.Update(first)
		e.addPods("proxy", 2, apart, "cpu=1")

		require.Equal(t, want, poolsOf(e.provision()), "with %s cores", cores)
	}
}

// addMove adds a node with one pod, and its replacement, which has the reservation "a".
func (e *environment) addMove(t *testing.T) (moving *corev1.Pod) {
	t.Helper()
	old := e.AddNode("old", coretest.SmallPlan, time.Hour)
	service := e.AddReplicas("service", "old", 1, "cpu=1")
	e.Cluster.MarkForDeletion(old.Status.ProviderID)
	replacement := e.AddNode("new", coretest.SmallPlan, 0)
	replacement.Annotations[v1alpha2.AnnotationReplaces] = path.Base(old.Status.ProviderID)
	node := &corev1.Node{}
	require.NoError(t, e.Client.Get(e.Context, client.ObjectKey{Name: "new"}, node))
	node.Labels[v1alpha2.ReservationKey] = "a"
	replacement.Annotations[v1alpha2.AnnotationPlannedPods] = reservation.Plan(service).Encode()
	node.Annotations = replacement.Annotations
	e.Update(replacement)
	e.Update(node)
	return service[0]
}

func TestAReplacementGoesToItsOwnPodAndNotToOneOfTheSameWorkloadThatLostAnotherNode(t *testing.T) {
	e := newEnvironment(t)
	moving := e.addMove(t)
	e.addPods("other", 1, func(pod *corev1.Pod) { pod.OwnerReferences = moving.OwnerReferences }, "cpu=1")
	e.losses.Add(displacement.Loss{Workload: purchase.WorkloadOf(moving), Pods: 1, Until: e.Clock.Now()}, e.Clock.Now())

	assert.Len(t, e.provision(), 3)
	assert.NotContains(t, e.reservationsOf("other0"), "a")
}

func TestAReservedReplacementHasNoRoomForOthers(t *testing.T) {
	e := newEnvironment(t)
	e.addMove(t)
	e.BlockEvictions("service")
	e.addPods("newcomer", 1, nil, "cpu=1")

	assert.Len(t, e.provision(), 3)
	assert.NotContains(t, e.reservationsOf("newcomer0"), "a")
}

func TestPodsThatShareAVolumeAndFitOnNoOneNodeStillGetOne(t *testing.T) {
	e := newEnvironment(t)
	e.Pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse("8")}
	e.Update(e.Pool)
	volumeClaim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: "data"}}
	volumeClaim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	var pods []*corev1.Pod
	for i := range 10 {
		pod := testenv.PendingPod(fmt.Sprint("api", i), "cpu=2")
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		pods = append(pods, pod)
	}
	e.Create(volumeClaim)

	results := planFor(t, e.Environment, pods...)

	require.Len(t, results.NewNodeClaims, 1)
	assert.Len(t, results.NewNodeClaims[0].Pods, 3)
}

func TestAtALimitAPreferredSpreadGivesWayToMorePods(t *testing.T) {
	e := newEnvironment(t)
	e.Pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("2")}
	e.Pool.Spec.Template.Spec.Requirements = append(e.Pool.Spec.Template.Spec.Requirements, testenv.In(v1alpha2.LabelCPU, "2", "4", "8"))
	e.Update(e.Pool)
	var pods []*corev1.Pod
	for i := range 4 {
		pod := testenv.PendingPod(fmt.Sprint("urgent", i), "cpu=1")
		pod.Labels = map[string]string{"app": "urgent"}
		pod.Spec.Priority = new(int32(1))
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(pod.Labels)}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
		}}
		pods = append(pods, pod, testenv.PendingPod(fmt.Sprint("filler", i), "cpu=7"))
	}

	results := planFor(t, e.Environment, pods...)

	left := lo.CountValuesBy(lo.Keys(results.PodErrors), func(pod *corev1.Pod) string { return pod.Labels["app"] })
	assert.Zero(t, left["urgent"])
}
