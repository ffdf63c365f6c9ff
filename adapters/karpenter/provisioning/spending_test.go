package provisioning_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func (e *environment) addPool(name string, weight int32, requirements ...karpv1.NodeSelectorRequirementWithMinValues) *karpv1.NodePool {
	pool := testenv.NodePool(requirements...)
	pool.Name = name
	pool.UID = types.UID(name)
	pool.Spec.Weight = &weight
	e.Create(pool)
	return pool
}

func poolsOf(claims []karpv1.NodeClaim) (names []string) {
	for _, claim := range claims {
		names = append(names, claim.Labels[karpv1.NodePoolLabelKey])
	}
	return slices.Sorted(slices.Values(names))
}

func TestABatchGetsAsManyNodesAsTheSpendLimitAllows(t *testing.T) {
	for limit, nodes := range map[string]int{"0.10": 3, "0": 0, "0,10": 0} {
		e := newEnvironment(t)
		e.Pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: limit}
		e.Update(e.Pool)
		e.addPods("large", 6, nil, "cpu=3500m")

		e.provision()

		assert.Len(t, e.provision(), nodes, limit)
	}
}

func TestPodsUseTheNextNodePoolAtASpendLimitButNotInAPause(t *testing.T) {
	e := newEnvironment(t)
	first := e.addPool("first", 10)
	first.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "0"}
	e.Update(first)
	e.addPods("web", 1, nil, "cpu=3")
	e.addPods("paused", 1, nil, "cpu=3500m")
	for range waste.BatchesToPause {
		e.Clock.Step(time.Second)
		claim := testenv.NodeClaim("a")
		claim.Labels[karpv1.NodePoolLabelKey] = "first"
		e.Breaker.Wasted(waste.Waste{Purchase: e.PurchaseFor(claim, testenv.PendingPod("paused", "cpu=3500m"))})
	}

	assert.Equal(t, []string{"default"}, poolsOf(e.provision()))
}

func TestTheThirdWastedPurchaseStopsTheRoundThatFindsIt(t *testing.T) {
	e := newEnvironment(t)
	e.Waste(waste.BatchesToPause - 1)
	pod := testenv.PendingPod("web", "cpu=1")
	e.BoughtFor(e.AddNode("a", coretest.SmallPlan, 0), pod)
	node := &corev1.Node{}
	require.NoError(t, e.Client.Get(e.Context, client.ObjectKey{Name: "a"}, node))
	node.Spec.Taints = []corev1.Taint{{Key: "surprise", Effect: corev1.TaintEffectNoSchedule}}
	e.Update(node)
	e.Create(pod)

	assert.Len(t, e.provision(), 1)

	e.Update(e.Pool)
	assert.Len(t, e.provision(), 2, "an edit ends the pause")
}

func TestANodeClassTaintIsPlannedForAndDriftsNothing(t *testing.T) {
	e := newEnvironment(t)
	e.Class.Spec.Taints = []v1alpha2.Taint{{Key: "team", Effect: "NoSchedule"}}
	e.Update(e.Class)
	e.addPods("intolerant", 1, nil, "cpu=1")
	assert.Empty(t, e.provision())

	e.addPods("tolerant", 1, func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}
	}, "cpu=1")
	claims := e.provision()

	require.Len(t, claims, 1)
	assert.Equal(t, e.Pool.Hash(), claims[0].Annotations[karpv1.NodePoolHashAnnotationKey])
	assert.NotContains(t, claims[0].Annotations, v1alpha2.Group+"/stored-nodepool-hash")
}

func TestASpotOnlyNodePoolIsOnlyForPodsThatAskForAGPU(t *testing.T) {
	e := newEnvironment(t)
	e.addPool("spot", 10, testenv.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	e.addPods("web", 1, nil, "cpu=500m")
	e.addPods("train", 1, nil, "nvidia.com/gpu=1")

	assert.Equal(t, []string{"default", "spot"}, poolsOf(e.provision()))
}

func TestNoNodeIsLaunchedForAPodWhoseLocalVolumeIsElsewhere(t *testing.T) {
	e := newEnvironment(t)
	volume := testenv.LocalVolume("stopped")
	pod := testenv.PendingPod("db", "cpu=500m")
	e.Create(volume, testenv.Mount(pod, "data", volume.Name, corev1.ReadWriteOnce), pod)

	assert.Empty(t, e.provision())
	assert.Contains(t, strings.Join(e.Recorder.Messages("FailedScheduling"), "\n"), "its local volume is on node stopped")
}
