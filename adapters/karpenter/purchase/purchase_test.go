package purchase_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type environment struct {
	*coretest.Environment
	t     *testing.T
	claim *karpv1.NodeClaim
	node  *corev1.Node
	pod   *corev1.Pod
}

// newEnvironment has a node that was bought a minute ago, for a pod that is still pending.
func newEnvironment(t *testing.T) *environment {
	t.Helper()
	env := &environment{Environment: coretest.New(t), t: t, node: &corev1.Node{}, pod: testenv.PendingPod("web", "cpu=1")}
	env.claim = env.AddNode("a", coretest.SmallPlan, time.Minute)
	env.BoughtFor(env.claim, env.pod)
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "a"}, env.node))
	env.Create(env.pod)
	return env
}

func (env *environment) wasted() string {
	return strings.Join(env.Recorder.Messages("PurchaseWasted"), "\n")
}

func (env *environment) delete(reason karpv1.DisruptionReason) {
	env.claim.DeletionTimestamp = new(metav1.NewTime(env.Clock.Now()))
	if reason != "" {
		env.claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDisruptionReason, string(reason), "")
	}
}

func (env *environment) drift(reason string) {
	env.claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, reason, "")
	env.delete(karpv1.DisruptionReasonDrifted)
}

// keepPodOnReplacedNode makes the node a new replacement of another, on which its pod still runs.
func (env *environment) keepPodOnReplacedNode() {
	old := env.AddNode("old", coretest.SmallPlan, time.Hour)
	env.claim.Annotations[v1alpha2.AnnotationReplaces] = path.Base(old.Status.ProviderID)
	require.NoError(env.t, env.Client.Delete(env.Context, env.pod))
	env.Create(testenv.RunningPod("web", "old", "cpu=1"))
	env.claim.CreationTimestamp = metav1.NewTime(env.Clock.Now())
}

func (env *environment) fail() { env.claim.Annotations[v1alpha2.AnnotationRemovedFor] = "Interrupted" }

func TestWhichRemovalsAreCounted(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*environment)
		cause   string
	}{
		"a fault":   {(*environment).fail, "failed with the event Interrupted"},
		"repair":    {func(env *environment) { env.delete(karpv1.DisruptionReasonUnhealthy) }, "became unhealthy"},
		"own drift": {func(env *environment) { env.drift("RequirementsDrifted") }, "RequirementsDrifted"},
		"a replacement that got no pod": {func(env *environment) {
			env.keepPodOnReplacedNode()
			env.drift("RequirementsDrifted")
		}, "RequirementsDrifted"},
		"a replacement that expired, and was removed as empty": {func(env *environment) {
			env.keepPodOnReplacedNode()
			env.claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("30s")
			env.drift(string(drift.Expiring))
			env.delete(karpv1.DisruptionReasonEmpty)
		}, "expired after 30s"},
		"expiry": {func(env *environment) {
			env.claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("30s")
			env.delete("")
		}, "expired after 30s"},
		"a replacement ahead of expiry": {func(env *environment) {
			env.claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("70s")
			env.drift(string(drift.Expiring))
		}, "expired after 1m10s"},

		"no removal":     {arrange: func(*environment) {}},
		"an operator":    {arrange: func(env *environment) { env.delete("") }},
		"consolidation":  {arrange: func(env *environment) { env.delete(karpv1.DisruptionReasonUnderutilized) }},
		"an empty node":  {arrange: func(env *environment) { env.delete(karpv1.DisruptionReasonEmpty) }},
		"a new template": {arrange: func(env *environment) { env.drift(string(drift.TemplateChanged)) }},
		"a DaemonSet":    {arrange: func(env *environment) { env.drift(string(drift.NoRoomForDaemonSet)) }},
		"an edit": {arrange: func(env *environment) {
			env.Update(env.Pool)
			env.drift("NodePoolDrifted")
		}},
		"a spot reclaim": {arrange: func(env *environment) {
			env.claim.Labels[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot
			env.fail()
		}},
		"its pod is gone": {arrange: func(env *environment) {
			require.NoError(env.t, env.Client.Delete(env.Context, env.pod))
			require.NoError(env.t, env.Client.Create(env.Context, testenv.RunningPod("elsewhere", "b", "cpu=1")))
			env.fail()
		}},
		"a node with no record": {arrange: func(env *environment) {
			delete(env.claim.Annotations, v1alpha2.AnnotationPurchase)
			env.fail()
		}},
	} {
		env := newEnvironment(t)
		c.arrange(env)

		require.NoError(t, env.Purchases.Review(env.Context, env.claim))

		assert.Contains(t, env.wasted(), c.cause, name)
		assert.Equal(t, c.cause == "", env.Breaker.IsEmpty(), name)
	}
}

func TestWhichNodesAreCountedWhenTheirPodNeedsAnother(t *testing.T) {
	taint := func(env *environment) {
		env.node.Spec.Taints = []corev1.Taint{{Key: "surprise", Effect: corev1.TaintEffectNoSchedule}}
	}
	for name, c := range map[string]struct {
		arrange func(*environment)
		cause   string
	}{
		"a taint": {taint, "does not tolerate the taint surprise:NoSchedule of node a"},
		"not Ready": {func(env *environment) {
			env.node.Status.Conditions = testenv.Node("a", corev1.ConditionFalse).Status.Conditions
			env.node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
		}, "node a is no longer Ready"},
		"less room": {func(env *environment) { env.node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("500m") }, "less room than was planned"},

		"another pod took its room": {arrange: func(env *environment) { env.Create(testenv.RunningPod("other", "a", "cpu=1500m")) }},
		"it runs a pod of the workload": {arrange: func(env *environment) {
			env.Create(testenv.RunningPod("sibling", "a", "cpu=1"))
			taint(env)
		}},
		"it was drained": {arrange: func(env *environment) {
			env.claim.Status.LastPodEventTime = metav1.Now()
			env.Cluster.UpdateNodeClaim(env.claim)
			env.node.Spec.Unschedulable = true
			env.node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		}},
		"it is old": {arrange: func(env *environment) {
			env.Clock.Step(10 * time.Minute)
			taint(env)
		}},
	} {
		env := newEnvironment(t)
		c.arrange(env)
		require.NoError(t, env.Cluster.UpdateNode(env.Context, env.node))
		results := env.Schedule()
		require.Len(t, results.NewNodeClaims, 1, name)

		counted, err := env.Purchases.ReviewRound(env.Context, results)

		require.NoError(t, err)
		assert.Equal(t, c.cause != "", counted, name)
		assert.Contains(t, env.wasted(), c.cause, name)
	}
}

func TestTheStoredFormsOfAPurchaseDoNotChange(t *testing.T) {
	pod := testenv.PendingPod("web", "cpu=1")
	pod.Spec.NodeSelector = map[string]string{"a": "b"}
	key := purchase.WorkloadOf(pod)
	claim := testenv.NodeClaim("a")
	claim.Annotations["karpenter.k8s.upcloud/purchase"] = `{"batch":"2026-12-01T09:00:00Z","pool":"web","version":"p/1 c/1","workloads":["4ac86d336f"]}`
	claim.Annotations["karpenter.k8s.upcloud/replaces"] = upcloudtest.ClusterID + "," + upcloudtest.NetworkID

	bought, _ := purchase.Of(claim)
	assert.Equal(t, waste.Purchase{Batch: time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC), Pool: "web", Version: "p/1 c/1", Workloads: []string{key}}, bought)
	assert.Equal(t, []server.ID{upcloudtest.ClusterID, upcloudtest.NetworkID}, nodeclaim.Replaces(claim))

	pod.Spec.Tolerations = []corev1.Toleration{reservation.Toleration("x")}
	assert.Equal(t, key, purchase.WorkloadOf(pod))
	pod.Spec.Tolerations = []corev1.Toleration{{Key: "surprise"}}
	assert.NotEqual(t, key, purchase.WorkloadOf(pod))
}

func podOfJob(name string) *corev1.Pod {
	pod := testenv.PendingPod(name, "cpu=1")
	pod.OwnerReferences = testenv.OwnedBy("Job", name)
	return pod
}

func TestJobsAreOneWorkloadUnlessTheyNeedOtherNodes(t *testing.T) {
	picky := podOfJob("c")
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "agent", Operator: corev1.NodeSelectorOpDoesNotExist}}}
	picky.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
	}}

	assert.Equal(t, purchase.WorkloadOf(podOfJob("a")), purchase.WorkloadOf(podOfJob("b")))
	assert.Equal(t, "76682eb7e3", purchase.WorkloadOf(podOfJob("a")))
	assert.Equal(t, "43328874bf", purchase.WorkloadOf(picky))
}

func TestAJobsPauseFromFormatVersion2StillHolds(t *testing.T) {
	env := coretest.New(t)
	require.NoError(t, env.Breaker.UnmarshalJSON([]byte(`{"workload/3886b3f7cf":{"batches":["2026-12-01T09:00:00Z"],"pausedUntil":"2126-12-01T09:00:00Z"}}`)))

	assert.NotEmpty(t, env.Purchases.PauseOf(podOfJob("a")).Reason)
	assert.Empty(t, env.Purchases.PauseOf(podOfJob("b")).Reason)
}
