package reservation_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheStoredFormOfPlannedPodsDoesNotChange(t *testing.T) {
	pods := []*corev1.Pod{testenv.PendingPod("a", "cpu=1", "memory=1Gi"), testenv.PendingPod("b", "cpu=1000m", "memory=1024Mi")}

	stored := reservation.Plan(pods).Encode()

	assert.JSONEq(t, `{"4c7aeecf75": 2}`, stored)
	planned := reservation.Planned(map[string]string{v1alpha2.AnnotationPlannedPods: stored})
	assert.Equal(t, reservation.PlannedPods{"4c7aeecf75": 1}, planned.Without(pods[:1]))
	assert.Empty(t, planned.Without(pods))
	assert.Empty(t, reservation.Planned(map[string]string{v1alpha2.AnnotationPlannedPods: "{"}))
}

func TestAnOperatorsCordonOutlastsTheReservation(t *testing.T) {
	node := testenv.Node("node", corev1.ConditionTrue)
	node.Labels[v1alpha2.ReservationKey] = "a"
	node.Spec.Unschedulable = true

	for _, admission := range []domain.Admission{domain.AdmitDaemonSets, domain.AdmitPlannedPods, domain.AdmitAll} {
		reservation.Apply(node, admission)
	}

	assert.Equal(t, corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{}}, node.Spec)
	assert.Empty(t, node.Labels)
}

func TestWhichPodsMayBePatched(t *testing.T) {
	managedBy := func(manager string, operation metav1.ManagedFieldsOperationType, subresource string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, Operation: operation, Subresource: subresource}}
		}
	}
	for name, c := range map[string]struct {
		edit        func(*corev1.Pod)
		isPatchable bool
	}{
		"a CI runner's":       {managedBy("gitlab-runner", metav1.ManagedFieldsOperationUpdate, ""), true},
		"its status applied":  {managedBy("agent", metav1.ManagedFieldsOperationApply, "status"), true},
		"kubectl create":      {managedBy("kubectl-create", metav1.ManagedFieldsOperationUpdate, ""), false},
		"Helm":                {managedBy("helm", metav1.ManagedFieldsOperationUpdate, ""), false},
		"a server-side apply": {managedBy("kustomize-controller", metav1.ManagedFieldsOperationApply, ""), false},
		"kubectl apply":       {func(pod *corev1.Pod) { pod.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"} }, false},
		"another scheduler":   {func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }, false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{SchedulerName: corev1.DefaultSchedulerName}}
		c.edit(pod)

		assert.Equal(t, c.isPatchable, reservation.IsPatchable(pod), name)
	}
}
