package nodepool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func daemonSet(name, request string, edit func(*corev1.PodSpec)) *appsv1.DaemonSet {
	pod := testenv.PendingPod(name, request)
	edit(&pod.Spec)
	return &appsv1.DaemonSet{ObjectMeta: pod.ObjectMeta, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: pod.Spec}}}
}

func TestOnlyDaemonSetsThatWouldRunInTheNodePoolCount(t *testing.T) {
	pool := testenv.NodePool()
	pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}, {Key: "soft", Effect: corev1.TaintEffectPreferNoSchedule}}
	tolerate := func(spec *corev1.PodSpec) {
		spec.Tolerations = []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}
	}
	reader := testenv.Kubernetes(
		daemonSet("runs", "cpu=100m", tolerate),
		daemonSet("intolerant", "cpu=20m", func(*corev1.PodSpec) {}),
		daemonSet("elsewhere", "cpu=3m", func(spec *corev1.PodSpec) {
			tolerate(spec)
			spec.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: "other"}
		}),
	).Build()

	requests, err := nodepool.ConstraintsOf(pool).DaemonSetRequests(t.Context(), reader)

	require.NoError(t, err)
	assert.Equal(t, "100m", requests.Cpu().String())
}

func TestDynamicNodePoolsAreOursAndOrderedByWeight(t *testing.T) {
	builder := testenv.Kubernetes()
	for name, edit := range map[string]func(*karpv1.NodePool){
		"light":   func(*karpv1.NodePool) {},
		"heavy":   func(p *karpv1.NodePool) { p.Spec.Weight = new(int32(10)) },
		"static":  func(p *karpv1.NodePool) { p.Spec.Replicas = new(int64(1)) },
		"foreign": func(p *karpv1.NodePool) { p.Spec.Template.Spec.NodeClassRef.Kind = "Other" },
	} {
		pool := testenv.NodePool()
		pool.Name = name
		edit(pool)
		builder.WithObjects(pool)
	}

	pools, err := nodepool.ListDynamic(t.Context(), builder.Build())

	require.NoError(t, err)
	require.Len(t, pools, 2)
	assert.Equal(t, []string{"heavy", "light"}, []string{pools[0].Name, pools[1].Name})
}

func TestDaemonSetsThatCannotBeListedAreAnErrorAndNotZero(t *testing.T) {
	reader := testenv.Kubernetes().WithInterceptorFuncs(testenv.FailingLists[*appsv1.DaemonSetList]()).Build()

	_, err := nodepool.ConstraintsOf(testenv.NodePool()).DaemonSetRequests(t.Context(), reader)

	require.ErrorContains(t, err, "listing DaemonSets")
}
