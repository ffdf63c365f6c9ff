package kube_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestNodesThatAreStartingDoNotCountTowardsAnOutage(t *testing.T) {
	for _, initialized := range []bool{false, true} {
		builder := testenv.Kubernetes()
		for _, name := range []string{"a", "b"} {
			node := testenv.Node(name, corev1.ConditionFalse)
			node.Labels = map[string]string{karpv1.NodePoolLabelKey: "default", karpv1.NodeInitializedLabelKey: strconv.FormatBool(initialized)}
			builder.WithObjects(node)
		}

		outage, err := kube.NewHealth(builder.Build(), repair.Toleration(time.Hour)).InOutage(t.Context())

		require.NoError(t, err)
		assert.Equal(t, initialized, outage)
	}
}

func TestDaemonSetPodsAndFinishedPodsDoNotKeepANodeBusy(t *testing.T) {
	daemon := testenv.RunningPod("daemon", "idle")
	daemon.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet"}}
	finished := testenv.RunningPod("finished", "idle")
	finished.Status.Phase = corev1.PodSucceeded
	nodes := kube.NewNodes(testenv.Kubernetes(daemon, finished, testenv.RunningPod("web", "busy")).Build(), nil, nil)

	for name, want := range map[string]bool{"idle": false, "busy": true} {
		busy, err := nodes.RunsPods(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, want, busy, name)
	}
}

func TestTheDNSServiceIsFoundUnderEitherName(t *testing.T) {
	for name, found := range map[string]bool{"kube-dns": true, "coredns": true, "other": false} {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}, Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.10"}}

		address, err := kube.NewClusterDNS(testenv.Kubernetes(service).Build()).Address(t.Context())

		require.NoError(t, err)
		assert.Equal(t, found, address.IsValid(), name)
	}
}

func TestAnEventOfTheFleetIsPutOnEveryNodeClass(t *testing.T) {
	second := testenv.NodeClass()
	second.Name = "second"
	recorder := &testenv.Recorder{}

	kube.NewFleetEvents(testenv.Kubernetes(testenv.NodeClass(), second).Build(), recorder).Warning(t.Context(), "SweepHalted", "%d servers", 3)

	assert.Equal(t, []string{"3 servers", "3 servers"}, recorder.Messages("SweepHalted"))
}
