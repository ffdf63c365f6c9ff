package savings_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection/connectiontest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/savings"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func groupNode(name string, labels map[string]string, taints ...corev1.Taint) *corev1.Node {
	node := testenv.Node(name, corev1.ConditionTrue)
	maps.Copy(node.Labels, labels)
	node.Labels[corev1.LabelHostname] = name
	node.Spec.Taints = taints
	node.Status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("7900Mi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("39Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	node.Status.Allocatable = node.Status.Capacity
	return node
}

func replica(name, node string, requests ...string) *corev1.Pod {
	pod := testenv.RunningPod(name, node, requests...)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
	return pod
}

func fourNodes() []client.Object {
	shop := map[string]string{"team": "shop"}
	return []client.Object{
		groupNode("app-aaaaa-00001", shop), groupNode("app-aaaaa-00002", shop), groupNode("app-aaaaa-00003", shop),
		groupNode("db-aaaaa-00001", nil, corev1.Taint{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}),
	}
}

func open(t *testing.T) (context.Context, *prices.Source) {
	t.Helper()
	log.SetLogger(logr.Discard())
	ctx, err := core.WithDefaultOptions(t.Context())
	require.NoError(t, err)
	m, err := dependencies.ReadPrices(ctx, dependencies.PriceOptions{})
	require.NoError(t, err)
	return ctx, m
}

func compare(t *testing.T, listed []nodegroup.Group, objects ...client.Object) (*savings.Savings, error) {
	t.Helper()
	ctx, m := open(t)
	today, err := savings.ReadCluster(ctx, connectiontest.New(t, objects...).Cluster)
	require.NoError(t, err)
	return savings.Compare(ctx, today, listed, m)
}

func rows(f savings.Fleet) (lines []string) {
	for _, n := range f.Nodes {
		lines = append(lines, fmt.Sprint(n.Kind, " ", n.Name, " ", n.Count, " ", n.Plan))
	}
	return lines
}

func TestPodsFillTheKeptNodesAndTheRestGetTheCheapestOnes(t *testing.T) {
	database := replica("database", "db-aaaaa-00001", "cpu=1500m")
	database.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}

	s, err := compare(t, nil, append(fourNodes(), database, replica("a", "app-aaaaa-00001", "cpu=3"), replica("b", "app-aaaaa-00002", "cpu=3"),
		replica("small", "app-aaaaa-00003", "cpu=700m"), replica("unsized", "app-aaaaa-00003"), testenv.PendingPod("waiting", "cpu=1"))...)

	require.NoError(t, err)
	assert.Equal(t, []string{"node group app 3 STARTER-4xCPU-8GB", "node group db 1 STARTER-4xCPU-8GB"}, rows(s.Today))
	assert.Equal(t, []string{"node group app 2 STARTER-4xCPU-8GB", "NodePool db 1 STARTER-2xCPU-2GB"}, rows(s.After))
	assert.InDelta(t, 80, s.Today.Cost.PerMonth, 0.01)
	assert.InDelta(t, 80-2*20-8, s.PerMonth, 0.01)
	assert.True(t, s.Saves)
	assert.Equal(t, []string{"app-aaaaa-00003", "db-aaaaa-00001"}, s.Remove)
	assert.Regexp(t, "is assumed.*Pending pods.*Set requests on default/unsized", s.Warnings)
}

func TestAPodThatCannotMoveKeepsItsNode(t *testing.T) {
	const last = "app-aaaaa-00003"
	for reason, edit := range map[string]func(*corev1.Pod){
		"nothing would create it again": func(pod *corev1.Pod) { pod.OwnerReferences = nil },
		"runs to completion":            func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure },
		"safe-to-evict":                 func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1alpha2.AnnotationSafeToEvict: "false"} },
		"kubernetes.io/hostname":        func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: last} },
		"the node's own disk": func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		},
	} {
		pod := replica("fixed", last, "cpu=1")
		edit(pod)
		local := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "local"}}
		local.Spec.Local = &corev1.LocalVolumeSource{}
		local.Spec.ClaimRef = &corev1.ObjectReference{Namespace: pod.Namespace, Name: "data"}

		s, err := compare(t, nil, append(fourNodes(), pod, local)...)

		require.NoError(t, err)
		assert.Equal(t, []string{last, "app-aaaaa-00001"}, s.Keep, reason)
		assert.Contains(t, s.MustStay[0].Reason, reason)
	}
}

func TestTheManifestsOverwriteNoNodePoolOfTheUsers(t *testing.T) {
	s, err := compare(t, nil, groupNode(testenv.Name+"-aaaaa-00001", nil), testenv.NodePool(), testenv.NodeClass())
	require.NoError(t, err)

	text, err := s.Manifests()

	require.NoError(t, err)
	assert.Contains(t, string(text), "name: "+testenv.Name+"-2\n")
}

func TestTwoNodesLeaveNothingToSave(t *testing.T) {
	s, err := compare(t, nil, fourNodes()[:2]...)

	require.NoError(t, err)
	assert.False(t, s.Saves)
	assert.Equal(t, s.Today, s.After)
}

func TestListedGroupsAreNotGuessedAndAnUnknownPlanIsAnError(t *testing.T) {
	listed := []nodegroup.Group{{Name: "app", Plan: "CLOUDNATIVE-4xCPU-8GB", Count: 1, Nodes: []string{"app-aaaaa-00001"}, Disk: plan.Disk{SizeGB: 100}}}
	s, err := compare(t, listed, fourNodes()[0])
	require.NoError(t, err)
	assert.InDelta(t, 0.047619+100*0.000118, s.Today.Cost.PerHour, 1e-6)
	assert.Empty(t, s.Warnings)

	_, err = compare(t, listed, fourNodes()[1])
	require.ErrorContains(t, err, "another cluster")

	listed[0].Plan = "custom"
	_, err = compare(t, listed, fourNodes()[0])
	require.ErrorContains(t, err, "has no listed price")
}

func TestTheManifestsCarryLabelsAndTaintsOverAndGetNoFinding(t *testing.T) {
	s, err := compare(t, []nodegroup.Group{
		{Name: "app", Plan: "STARTER-4xCPU-8GB", Count: 1, Nodes: []string{"app-aaaaa-00001"}, Labels: map[string]string{"team": "yes"}},
		{Name: "alike", Plan: "STARTER-2xCPU-4GB", Labels: map[string]string{"team": "yes"}},
		{Name: "gpu", Plan: "GPU-8xCPU-64GB-1xL4", Taints: []nodeclass.Taint{{Key: "nvidia.com/gpu", Effect: "NoSchedule"}}},
	}, fourNodes()[0])
	require.NoError(t, err)

	text, err := s.Manifests()

	require.NoError(t, err)
	set, err := manifest.Read([]string{"-"}, bytes.NewReader(text))
	require.NoError(t, err)
	ctx, m := open(t)
	assert.Equal(t, validate.Report{Checked: 3, Problems: []manifest.Problem{}}, validate.Check(ctx, set, m))
	assert.Regexp(t, `(?s)team: "yes".*weight: 10.*instance-gpu-model.*key: nvidia.com/gpu`, string(text))
}

func TestALocalVolumeKeepsItsNodeWithNoPodAndSafeToEvictLetsAPodGo(t *testing.T) {
	waived := testenv.RunningPod("bare", "app-aaaaa-00002", "cpu=100m")
	waived.Annotations = map[string]string{v1alpha2.AnnotationSafeToEvict: "true"}

	s, err := compare(t, nil, append(fourNodes(), waived, testenv.LocalVolume("app-aaaaa-00003"))...)

	require.NoError(t, err)
	assert.Equal(t, []string{"app-aaaaa-00003", "app-aaaaa-00001"}, s.Keep)
}
