package core_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func daemonSet(name string, spec corev1.PodSpec) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
}

func TestALimitRangeGivesRequestsOnlyToContainersThatHaveNone(t *testing.T) {
	env := coretest.New(t)
	limited := testenv.PendingPod("limited").Spec
	limited.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("20m")}
	defaults := corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{"cpu": resource.MustParse("500m")}}}}
	elsewhere := daemonSet("elsewhere", testenv.PendingPod("elsewhere").Spec)
	elsewhere.Namespace = "other"
	env.Create(daemonSet("bare", testenv.PendingPod("bare").Spec), daemonSet("own", testenv.PendingPod("own", "cpu=1m").Spec), daemonSet("limited", limited), elsewhere,
		&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "defaults"}, Spec: defaults})

	pods, err := env.Stack.DaemonSetPods(env.Context)

	require.NoError(t, err)
	requests := pods.Requests()
	assert.EqualValues(t, 521, requests.Cpu().MilliValue())
}

func TestAFailedReadOfLimitRangesDoesNotUndoALaterOne(t *testing.T) {
	env := coretest.New(t)
	defaults := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{"cpu": resource.MustParse("500m")}}
	bare := daemonSet("bare", testenv.PendingPod("bare").Spec)
	env.Create(bare, &corev1.LimitRange{ObjectMeta: bare.ObjectMeta, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{defaults}}})
	requestedCPU := func() int64 {
		pods, err := env.Stack.DaemonSetPods(env.Context)
		require.NoError(t, err)
		requests := pods.Requests()
		return requests.Cpu().MilliValue()
	}
	env.BeforeList = func(_ context.Context, list client.ObjectList) error {
		if _, isLimitRanges := list.(*corev1.LimitRangeList); !isLimitRanges {
			return nil
		}
		env.BeforeList = nil
		requestedCPU()
		return context.DeadlineExceeded
	}

	requestedCPU()

	assert.EqualValues(t, 500, requestedCPU())
}

func TestADaemonSetCountsOnlyWhereItRuns(t *testing.T) {
	env := coretest.New(t)
	env.Create(
		daemonSet("everywhere", corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}),
		daemonSet("gpu", corev1.PodSpec{NodeSelector: map[string]string{v1alpha2.LabelFamily: "GPU"}}))
	taint := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	gpu := map[string]string{v1alpha2.LabelFamily: "GPU"}

	pods, err := env.Stack.DaemonSetPods(env.Context)

	require.NoError(t, err)
	assert.Len(t, pods.OfNode(gpu, nil), 2)
	assert.Len(t, pods.OfNode(gpu, []corev1.Taint{taint}), 1)
	assert.Len(t, pods.OfInstanceType(instancetype.New(offer.Offer{Plan: plan.Plan{Family: "PREMIUM"}}, "zone")), 1)
	assert.Len(t, pods.BlockedBy(taint), 1)
}
