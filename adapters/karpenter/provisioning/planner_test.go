package provisioning_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// The tests of the provisioner controller cover whole rounds.

func planFor(t *testing.T, env *coretest.Environment, pods ...*corev1.Pod) corescheduling.Results {
	t.Helper()
	for _, pod := range pods {
		env.Create(pod)
	}
	results, err := env.Planner(provisioning.NoRefusals).Plan(env.Context, core.Batch{Pods: pods, Nodes: env.Cluster.DeepCopyNodes()})
	require.NoError(t, err)
	return results
}

func TestAPodThatABoundLeavesWithoutANodeIsToldWhichBound(t *testing.T) {
	env := coretest.New(t)
	env.SetLimit("cores", 4)
	var pods []*corev1.Pod
	for i := range 2 {
		pod := testenv.PendingPod(fmt.Sprint("api", i), "cpu=3")
		pods = append(pods, pod)
	}

	results := planFor(t, env, pods...)

	assert.Len(t, results.NewNodeClaims, 1)
	require.Len(t, results.PodErrors, 1)
	for pod, err := range results.PodErrors {
		assert.Contains(t, pods, pod)
		assert.EqualError(t, err, "a node for the pod would exceed the account's quota of cores")
	}
}

func TestTheNodePoolWithTheHigherWeightIsUsedAlthoughItCostsMore(t *testing.T) {
	env := coretest.New(t)
	preferred := testenv.NodePool(testenv.In(v1alpha2.LabelFamily, "PREMIUM"))
	preferred.Name = "preferred"
	preferred.UID = "preferred"
	preferred.Spec.Weight = new(int32(10))
	env.Create(preferred)

	results := planFor(t, env, testenv.PendingPod("api", "cpu=3"))

	require.Len(t, results.NewNodeClaims, 1)
	assert.Equal(t, "preferred", results.NewNodeClaims[0].NodePoolName)
}

func TestPodsThatShareAReadWriteOnceVolumeStayOnOneNode(t *testing.T) {
	for mode, nodes := range map[corev1.PersistentVolumeAccessMode]int{corev1.ReadWriteOnce: 1, corev1.ReadWriteMany: 3} {
		env := coretest.New(t)
		volumeClaim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: "data"}}
		volumeClaim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
		env.Create(volumeClaim)
		var pods []*corev1.Pod
		for i := range 3 {
			pod := testenv.PendingPod(fmt.Sprint("api", i), "cpu=3500m")
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
			pods = append(pods, pod)
		}

		assert.Len(t, planFor(t, env, pods...).NewNodeClaims, nodes, mode)
	}
}

func TestEveryPodGetsANodeIfSomePackingFitsTheNodePoolsLimit(t *testing.T) {
	env := coretest.New(t)
	env.Pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("44")}
	env.Update(env.Pool)
	var pods []*corev1.Pod
	for i := range 23 {
		pods = append(pods, testenv.PendingPod(fmt.Sprint("api", i), []string{"cpu=1", "cpu=2500m"}[i%2], "memory=4Gi"))
	}

	results := planFor(t, env, pods...)

	assert.Empty(t, results.PodErrors)
	var cores int64
	for _, claim := range results.NewNodeClaims {
		cores += claim.InstanceTypeOptions[0].Capacity.Cpu().Value()
	}
	assert.LessOrEqual(t, cores, int64(44))
}

func TestAnAffinityKeepsTogetherOnlyThePodsThatItConcerns(t *testing.T) {
	env := coretest.New(t)
	cache := testenv.PendingPod("cache", "cpu=3500m")
	cache.Labels = map[string]string{"app": "cache"}
	follower := testenv.PendingPod("follower", "cpu=3400m")
	follower.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: cache.Labels}},
	}}}
	pods := []*corev1.Pod{cache, follower}
	for i := range 10 {
		pods = append(pods, testenv.PendingPod(fmt.Sprint("api", i), "cpu=3500m"))
	}

	results := planFor(t, env, pods...)

	assert.Greater(t, len(results.NewNodeClaims), 5)
	nodeOf := map[string]int{}
	for i, claim := range results.NewNodeClaims {
		for _, pod := range claim.Pods {
			nodeOf[pod.Name] = i
		}
	}
	assert.Len(t, nodeOf, len(pods))
	assert.Equal(t, nodeOf["cache"], nodeOf["follower"])
}

func TestOneFailedCallDoesNotCountAsAMissingRightToPatch(t *testing.T) {
	env := coretest.New(t)
	pod := testenv.PendingPod("web")
	env.Create(pod)
	failures := []error{apierrors.NewInternalError(io.EOF), nil}
	patcher := reservation.NewPatcher(env.Clock, interceptor.NewClient(env.Client, interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			err := failures[0]
			failures = failures[1:]
			return err
		},
	}), env.Recorder)

	assert.Empty(t, patcher.Refusals(env.Context, env.Pool, []*corev1.Pod{pod}))
}
