package snapshot_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func snapshotOf(t *testing.T, objects ...client.Object) *snapshot.Snapshot {
	t.Helper()
	api := testenv.Kubernetes(append(objects, testenv.Node("a", corev1.ConditionTrue), testenv.Node("b", corev1.ConditionTrue))...).Build()
	snapshot, err := snapshot.NewSource(clock.RealClock{}, api, true, state.NewHistory(time.Now()))(t.Context())
	require.NoError(t, err)
	return snapshot
}

func TestWhichDeploymentsGetASuccessor(t *testing.T) {
	type deployment = *testenv.Deployment
	none := func(edit func(deployment)) func(deployment) client.Object {
		return func(d deployment) client.Object {
			edit(d)
			return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "unrelated"}}
		}
	}
	service := func(selector map[string]string) func(deployment) client.Object {
		return func(d deployment) client.Object {
			return &corev1.Service{ObjectMeta: d.ObjectMeta, Spec: corev1.ServiceSpec{Selector: selector}}
		}
	}
	quota := func(name corev1.ResourceName, hard, used string, scopes ...corev1.ResourceQuotaScope) func(deployment) client.Object {
		return func(d deployment) client.Object {
			return &corev1.ResourceQuota{
				ObjectMeta: d.ObjectMeta,
				Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}, Scopes: scopes},
				Status:     corev1.ResourceQuotaStatus{Used: corev1.ResourceList{name: resource.MustParse(used)}},
			}
		}
	}
	for name, each := range map[string]struct {
		arrange func(deployment) client.Object
		want    protection.Cause
	}{
		"the defaults": {none(func(deployment) {}), ""},
		"Recreate":     {none(func(d deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }), protection.LastReadyPod},
		"no surge": {none(func(d deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}
		}), protection.LastReadyPod},
		"pods are refused": {none(func(d deployment) {
			d.ReplicaSet.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue}}
		}), protection.SuccessorRefused},
		"another controller's ReplicaSet": {none(func(d deployment) { d.ReplicaSet.OwnerReferences = testenv.OwnedBy("Rollout", "other") }), protection.LastReadyPod},
		"a rollout": {func(d deployment) client.Object {
			next := d.ReplicaSet.DeepCopy()
			next.Name = "next"
			return next
		}, protection.Rollout},
		"a ReadWriteOnce volume": {func(d deployment) client.Object { return testenv.Mount(d.Pods[0], "data", "", corev1.ReadWriteOnce) }, protection.LastReadyPod},
		"a ReadWriteMany volume": {func(d deployment) client.Object { return testenv.Mount(d.Pods[0], "data", "", corev1.ReadWriteMany) }, ""},
		"an ordinary Service":    {service(map[string]string{"app": "web"}), ""},
		"a Service on the hash":  {service(map[string]string{"pod-template-hash": "abc"}), protection.LastReadyPod},
		"a quota with room":      {quota("requests.cpu", "300m", "100m"), ""},
		"a quota for one of two": {quota("cpu", "399m", "200m"), protection.SuccessorRefused},
		"a quota of pods":        {quota("count/pods", "2", "2"), protection.SuccessorRefused},
		"a quota of other pods":  {quota("pods", "2", "2", corev1.ResourceQuotaScopeBestEffort), ""},
	} {
		d := testenv.NewDeployment("web", "a", "a")
		other := each.arrange(d)

		verdict := snapshotOf(t, append(d.Objects(), other)...).Check(protection.Price, "a")

		assert.Equal(t, each.want, verdict.Blocker.Cause, name)
		assert.True(t, each.want != "" || len(verdict.ToRelease) == 2, name)
	}
}

func TestWithoutTheRightToReadWorkloadsADeploymentsLastPodKeepsItsNode(t *testing.T) {
	api := testenv.Kubernetes(append(testenv.NewDeployment("web", "a").Objects(), testenv.Node("a", corev1.ConditionTrue))...).Build()

	snapshot, err := snapshot.NewSource(clock.RealClock{}, api, false, state.NewHistory(time.Now()))(t.Context())

	require.NoError(t, err)
	assert.Equal(t, protection.MissingRight, snapshot.Check(protection.Replacement, "a").Blocker.Cause)
}

func TestWhichVolumesKeepANode(t *testing.T) {
	requirement := func(v *corev1.PersistentVolume) *corev1.NodeSelectorRequirement {
		return &v.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0]
	}
	for name, each := range map[string]struct {
		edit  func(*corev1.PersistentVolume)
		keeps bool
	}{
		"bound":                   {func(*corev1.PersistentVolume) {}, true},
		"a provisioner's own key": {func(v *corev1.PersistentVolume) { requirement(v).Key = "openebs.io/nodeid" }, true},
		"one of several nodes":    {func(v *corev1.PersistentVolume) { requirement(v).Values = []string{"b", "a"} }, true},
		"another node":            {func(v *corev1.PersistentVolume) { requirement(v).Values = []string{"b"} }, false},
		"every node but this one": {func(v *corev1.PersistentVolume) { requirement(v).Operator = corev1.NodeSelectorOpNotIn }, false},
		"released":                {func(v *corev1.PersistentVolume) { v.Status.Phase = corev1.VolumeReleased }, false},
		"never claimed":           {func(v *corev1.PersistentVolume) { v.Spec.ClaimRef = nil }, false},
	} {
		volume := testenv.LocalVolume("a")
		each.edit(volume)

		assert.Equal(t, each.keeps, snapshotOf(t, volume).Check(protection.Price, "a").Blocker.Blocks(), name)
	}
}

func TestDaemonSetMirrorFinishedAndTerminatingPodsProtectNothing(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod){
		"a DaemonSet's": func(pod *corev1.Pod) { pod.OwnerReferences = testenv.OwnedBy("DaemonSet", "agent") },
		"a mirror pod":  func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node"}} },
		"finished":      func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded },
		"waived":        func(pod *corev1.Pod) { pod.Annotations[v1alpha2.AnnotationSafeToEvict] = "true" },
		"terminating": func(pod *corev1.Pod) {
			pod.DeletionTimestamp = new(metav1.Now())
			pod.Finalizers = []string{"test"}
		},
	} {
		pod := testenv.JobPod("build", "a")
		pod.Annotations = map[string]string{v1alpha2.AnnotationSafeToEvict: "false"}
		require.True(t, snapshotOf(t, pod.DeepCopy()).Check(protection.Price, "a").Blocker.Blocks())
		edit(pod)

		assert.Zero(t, snapshotOf(t, pod).Check(protection.Price, "a"), name)
	}
}

func TestOnlyAPodThatOutlastsTheDrainAndIsNotOfUKSNeedsAShutdown(t *testing.T) {
	for daemonSet, want := range map[string]bool{"kube-system/cilium": false, "kube-system/fluent-bit": true, "logs/cilium": true} {
		pod := testenv.RunningPod("agent", "a")
		namespace, name, _ := strings.Cut(daemonSet, "/")
		pod.Namespace = namespace
		pod.OwnerReferences = testenv.OwnedBy("DaemonSet", name)
		assert.False(t, podspec.NeedsShutdown(pod), "the drain evicts it")

		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		assert.Equal(t, want, podspec.NeedsShutdown(pod), daemonSet)
	}
}

func BenchmarkSnapshotOf3000Pods(b *testing.B) {
	objects := &snapshot.Objects{HasWorkloads: true}
	for i := range 1000 {
		node := fmt.Sprint("node-", i%300)
		d := testenv.NewDeployment(fmt.Sprint("app-", i), node, node, node)
		objects.Deployments.Items = append(objects.Deployments.Items, *d.Deployment)
		objects.ReplicaSets.Items = append(objects.ReplicaSets.Items, *d.ReplicaSet)
		objects.Pods.Items = append(objects.Pods.Items, *d.Pods[0], *d.Pods[1], *d.Pods[2])
		if i < 300 {
			objects.Nodes.Items = append(objects.Nodes.Items, *testenv.Node(node, corev1.ConditionTrue))
		}
	}
	for b.Loop() {
		snapshot := snapshot.NewSnapshot(objects, nil, time.Now())
		for i := range objects.Nodes.Items {
			snapshot.Check(protection.Price, objects.Nodes.Items[i].Name)
		}
	}
}
