package podspec_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestWhetherAPodFitsOnANode(t *testing.T) {
	labels := map[string]string{"team": "web"}
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourcePods: resource.MustParse("1")}
	for name, c := range map[string]struct {
		request, team string
		taint         corev1.TaintEffect
		want          bool
	}{
		"a soft taint":  {"cpu=1", "web", corev1.TaintEffectPreferNoSchedule, true},
		"a hard taint":  {"cpu=1", "web", corev1.TaintEffectNoSchedule, false},
		"another label": {"cpu=1", "ci", corev1.TaintEffectPreferNoSchedule, false},
		"too large":     {"cpu=2", "web", corev1.TaintEffectPreferNoSchedule, false},
	} {
		pod := testenv.PendingPod("web", c.request)
		pod.Spec.NodeSelector = map[string]string{"team": c.team}

		assert.Equal(t, c.want, podspec.FitsOn(pod, labels, []corev1.Taint{{Key: "a", Effect: c.taint}}, room), name)
	}
}

func TestOnlyAUsersPodThatOutlastsTheDrainNeedsAShutdown(t *testing.T) {
	for name, c := range map[string]struct {
		namespace       string
		tolerates, want bool
	}{
		"log-shipper": {metav1.NamespaceSystem, true, true},
		"cilium":      {metav1.NamespaceSystem, true, false},
		"kube-proxy":  {"ours", true, true},
		"drained":     {"ours", false, false},
	} {
		pod := testenv.RunningPod(name, "node")
		pod.Namespace = c.namespace
		pod.OwnerReferences = testenv.OwnedBy("DaemonSet", name)
		if c.tolerates {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}

		assert.Equal(t, c.want, podspec.NeedsShutdown(pod), name)
	}
}

func TestAHugeGracePeriodDoesNotOverflow(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(math.MaxInt64))}}

	assert.Greater(t, podspec.GracePeriodOf(pod), 24*time.Hour)
}
