package displaced_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/displaced"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func runningReplica() *corev1.Pod {
	pod := testenv.RunningPod("web", "a")
	pod.OwnerReferences = testenv.OwnedBy("ReplicaSet", "web")
	pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
	return pod
}

func deleted(grace int64, disruption string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.DeletionTimestamp = new(metav1.Now())
		pod.DeletionGracePeriodSeconds = &grace
		if disruption != "" {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: disruption})
		}
	}
}

func shutDown(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Terminated", Conditions: []corev1.PodCondition{{LastTransitionTime: metav1.Now()}}}
}

func TestWhichPodsHaveLostTheirNode(t *testing.T) {
	for name, c := range map[string]struct {
		end    func(*corev1.Pod)
		losses int
	}{
		"evicted":             {deleted(30, "EvictionByEvictionAPI"), 1},
		"on a dead node":      {deleted(30, "DeletionByTaintManager"), 1},
		"on a stopped server": {deleted(0, ""), 1},
		"shut down":           {shutDown, 1},
		"preempted":           {deleted(30, corev1.PodReasonPreemptionByScheduler), 0},
		"scaled down":         {deleted(30, ""), 0},
		"failed":              {func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, 0},
	} {
		var losses state.Losses
		controller := displaced.NewController(clock.RealClock{}, &losses)
		ended := runningReplica()
		c.end(ended)

		controller.OnUpdate(runningReplica(), ended)
		controller.OnDelete(ended)

		assert.Len(t, losses.Get(), c.losses, name)
	}
}

func TestALossFromBeforeTheStartLastsUntilAPodIsBound(t *testing.T) {
	var losses state.Losses
	controller := displaced.NewController(clock.RealClock{}, &losses)
	ended := runningReplica()
	shutDown(ended)

	controller.OnAdd(ended)
	assert.Len(t, losses.Get(), 1)

	controller.OnUpdate(testenv.PendingPod("web"), runningReplica())
	assert.Empty(t, losses.Get())
}
