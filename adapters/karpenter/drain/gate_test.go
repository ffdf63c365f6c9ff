package drain_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/reboot"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	deprovisioning "sigs.k8s.io/karpenter/pkg/controllers/static/deprovisioning"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// environment has core's own queue behind a Gate, and one node "old".
type environment struct {
	*coretest.Environment

	t       *testing.T
	gated   client.Client
	meter   testenv.Meter
	claim   *karpv1.NodeClaim
	command *coredisruption.Command
}

type method struct {
	coredisruption.Method

	reason karpv1.DisruptionReason
}

func (m method) Reason() karpv1.DisruptionReason { return m.reason }
func (method) ConsolidationType() string         { return "" }

func newEnvironment(t *testing.T) *environment {
	t.Helper()
	env := &environment{Environment: coretest.New(t), t: t}
	gate := drain.NewGate(env.Clock, env.Client, env.Recorder, &env.meter, env.Catalog, env.Snapshots, env.History, billing.Hold(billing.Hour))
	env.gated = env.Stack.Guard(gate)
	env.claim = env.AddNode("old", coretest.SmallPlan, time.Hour)
	env.claim.Finalizers = []string{karpv1.TerminationFinalizer}
	env.Update(env.claim)
	env.AddNode("new", coretest.SmallPlan, 0)
	return env
}

// start puts a command for the old node in core's queue, and taints the node as core would.
func (env *environment) start(reason karpv1.DisruptionReason) {
	isOld := func(_ context.Context, c *coredisruption.Candidate) bool { return c.Name() == "old" }
	candidates, err := coredisruption.GetCandidates(
		env.Context, env.Cluster, env.Client, env.Recorder, env.Clock, env.Provider, isOld, coredisruption.GracefulDisruptionClass, env.Stack.Queue)
	require.NoError(env.t, err)
	require.NoError(env.t, state.RequireNoScheduleTaint(env.Context, env.Client, true, candidates[0].StateNode))
	env.command = &coredisruption.Command{Method: method{reason: reason}, Candidates: candidates, CreationTimestamp: env.Clock.Now()}
	env.Stack.Queue.ProviderIDToCommand[env.claim.Status.ProviderID] = env.command
}

type outcome string

const (
	waits   outcome = "waits"
	givenUp outcome = "given up"
	deleted outcome = "deleted"
)

// after moves the clock, and lets core's queue try once.
func (env *environment) after(wait time.Duration) outcome {
	env.Clock.Step(wait)
	_, err := env.Stack.Queue.Reconcile(env.Context, env.claim)
	require.NoError(env.t, err)
	env.reread(env.claim)
	switch {
	case env.claim.DeletionTimestamp != nil:
		return deleted
	case env.Stack.Queue.IsEmpty():
		return givenUp
	}
	return waits
}

func (env *environment) reread(object client.Object) {
	require.NoError(env.t, env.Client.Get(env.Context, client.ObjectKeyFromObject(object), object))
}

// Evict reports whether the pod is gone.
func (env *environment) evict(pod *corev1.Pod) bool {
	env.Clock.Step(time.Second)
	env.reread(pod)
	err := env.gated.SubResource("eviction").Create(env.Context, pod, &policyv1.Eviction{})
	require.True(env.t, err == nil || apierrors.IsConflict(err), err)
	return err == nil
}

func TestANodeIsDeletedOnlyOnceItsPodsSuccessorIsReady(t *testing.T) {
	env := newEnvironment(t)
	solo := testenv.NewDeployment("solo", "old")
	solo.Spec.ProgressDeadlineSeconds = new(int32(1800))
	env.Create(solo.Objects()...)
	env.start(karpv1.DisruptionReasonUnderutilized)

	require.Equal(t, waits, env.after(time.Second))
	env.reread(solo.Pods[0])
	assert.Equal(t, map[string]string{"app": "solo", v1alpha2.LabelReleasedHash: "abc"}, solo.Pods[0].Labels)
	assert.Equal(t, 1, nodeclaim.BackOff(env.claim, v1alpha2.AnnotationPriceBackOff).Attempts, "a crash must back off too")
	for range 4 {
		require.Equal(t, waits, env.after(4*time.Minute), "the successor's deadline applies, and not that of core's queue")
	}
	env.Create(solo.AddPod("new", env.Clock.Now()))

	require.Equal(t, deleted, env.after(time.Second))
	require.True(t, env.evict(solo.Pods[0]))
	assert.Equal(t, []string{"Pod default/solo-abc-0 was evicted from node old for consolidation, which saves 0.0307 EUR/hour"}, env.Recorder.Messages("PodEvicted"))
	assert.Equal(t, []string{"consolidation"}, env.meter.Counted(ports.Evictions, "reason"))
	assert.Len(t, env.History.Moves(), 1)
}

func TestAMoveWhoseSuccessorIsNotReadyInTimeIsGivenUpAndBacksOff(t *testing.T) {
	for reason, backOff := range map[karpv1.DisruptionReason]struct {
		annotation string
		length     time.Duration
	}{
		karpv1.DisruptionReasonUnderutilized: {v1alpha2.AnnotationPriceBackOff, 30 * time.Minute},
		karpv1.DisruptionReasonDrifted:       {v1alpha2.AnnotationDriftBackOff, 5 * time.Minute},
	} {
		env := newEnvironment(t)
		env.Create(testenv.NewDeployment("solo", "old").Objects()...)
		env.start(reason)
		for range 3 {
			require.Equal(t, waits, env.after(4*time.Minute))
		}

		assert.Equal(t, givenUp, env.after(2*time.Minute+time.Second))
		assert.Equal(t, backOff.length, nodeclaim.BackOff(env.claim, backOff.annotation).Until.Sub(env.Clock.Now()))
		// Core's queue asks several times in a row, and its recorder drops the repeats.
		assert.Equal(t, []string{"The node keeps its pods, and is tried again later: " +
			"the successor of pod default/solo-abc-0 was refused, or was not Ready on another node in time; read the events of Deployment default/solo",
		}, slices.Compact(env.Recorder.Messages("SuccessorFailed")))
	}
}

func TestAPodThatIsBoundLateStopsTheRemovalOfItsNode(t *testing.T) {
	for reason, late := range map[karpv1.DisruptionReason]*corev1.Pod{
		karpv1.DisruptionReasonEmpty:         testenv.Replica("web", "old"),
		karpv1.DisruptionReasonUnderutilized: testenv.JobPod("build", "old"),
		karpv1.DisruptionReasonDrifted:       testenv.RunningPod("bare", "old"),
	} {
		env := newEnvironment(t)
		env.start(reason)
		require.Equal(t, waits, env.after(0))

		env.Create(late)

		assert.Equal(t, givenUp, env.after(time.Second), reason)
	}
}

func TestOnlyADrainOfOurChoiceWaitsForAJobThatIsBoundEvenLater(t *testing.T) {
	for reason, evicted := range map[karpv1.DisruptionReason]bool{karpv1.DisruptionReasonEmpty: false, karpv1.DisruptionReasonUnhealthy: true, "": true} {
		env := newEnvironment(t)
		if reason == "" {
			require.NoError(t, env.Client.Delete(env.Context, env.claim))
		} else {
			env.start(reason)
			require.Equal(t, deleted, env.after(time.Second))
		}
		build := testenv.JobPod("build", "old")
		env.Create(build)

		assert.Equal(t, evicted, env.evict(build), reason)
	}
}

func TestAStatefulSetsLastPodsAreEvictedOneAtATime(t *testing.T) {
	env := newEnvironment(t)
	replica := func(name, node string, created time.Time) *corev1.Pod {
		pod := testenv.ReadyPod(name, node, created)
		pod.OwnerReferences = testenv.OwnedBy("StatefulSet", "db")
		return pod
	}
	first := replica("db-0", "old", env.Clock.Now().Add(-time.Hour))
	second := replica("db-1", "old", env.Clock.Now().Add(-time.Hour))
	env.Create(first, second)
	env.start(karpv1.DisruptionReasonDrifted)
	require.Equal(t, deleted, env.after(time.Second))

	require.True(t, env.evict(first))
	require.False(t, env.evict(second), "the first has no successor yet")
	moved := replica("db-0", "new", env.Clock.Now())
	moved.Status.Conditions[0].Status = corev1.ConditionFalse
	env.Create(moved)
	env.Clock.Step(time.Minute)
	require.False(t, env.evict(second), "the first is not Ready yet")
	moved.Status.Conditions[0].Status = corev1.ConditionTrue
	require.NoError(t, env.Client.Status().Update(env.Context, moved))
	env.Clock.Step(5 * time.Second)

	assert.True(t, env.evict(second))
}

func TestAFailedRebootDeletesNoServerWithALocalVolume(t *testing.T) {
	for _, hasVolume := range []bool{false, true} {
		env := newEnvironment(t)
		env.claim.StatusConditions().SetTrue(karpv1.ConditionTypeRebooting)
		env.Update(env.claim)
		require.NoError(t, kube.StoreTaint(env.Context, env.Client, env.Client, "old", karpv1.RebootingNoScheduleTaint, true))
		if hasVolume {
			env.Create(testenv.LocalVolume("old"))
		}
		name := reboot.NewController(nil, nil, nil, nil, nil).Name()

		_ = env.gated.Delete(injection.WithControllerName(env.Context, name), env.claim) // The NodeClaim shows the outcome.

		env.reread(env.claim)
		assert.Equal(t, hasVolume, env.claim.DeletionTimestamp == nil)
		node := testenv.Node("old", corev1.ConditionTrue)
		env.reread(node)
		assert.Equal(t, !hasVolume, kube.HasTaint(node, karpv1.RebootingNoScheduleTaint), "a node that stays takes pods once it has recovered")
	}
}

func TestAPodThatCannotBeEvictedStaysThroughARebootAndDoesNotDelayIt(t *testing.T) {
	env := newEnvironment(t)
	build := testenv.JobPod("build", "old")
	env.Create(build, testenv.JobPod("other", "old"))
	asQueue := injection.WithControllerName(env.Context, terminator.NewQueue(nil, nil, nil).Name())
	asReboot := injection.WithControllerName(env.Context, reboot.NewController(nil, nil, nil, nil, nil).Name())

	err := env.gated.Delete(asQueue, build)

	assert.True(t, apierrors.IsNotFound(err), "core's queue forgets the pod")
	env.reread(build)
	awaited, err := nodeutils.GetPods(asReboot, env.gated, "old")
	require.NoError(t, err)
	require.Len(t, awaited, 1)
	assert.Equal(t, "other", awaited[0].Name)
}

func TestAPodThatCoreDeletesAtTheEndOfAGracePeriodIsReported(t *testing.T) {
	env := newEnvironment(t)
	build := testenv.JobPod("build", "old")
	env.Create(build)
	require.NoError(t, env.Client.Delete(env.Context, env.claim))
	name := terminator.NewQueue(nil, nil, nil).Name()

	require.NoError(t, env.gated.Delete(injection.WithControllerName(env.Context, name), build))

	assert.Equal(t, []string{"deletion"}, env.meter.Counted(ports.Evictions, "reason"))
}

func TestAStaticNodePoolLosesItsProtectedNodesLastAndNoLocalVolume(t *testing.T) {
	for replicas, staying := range map[int64][]string{2: {"new", "old"}, 0: {"old"}} {
		env := newEnvironment(t)
		env.AddNode("busy", coretest.SmallPlan, 0)
		env.AddReplicas("web", "busy", 5, "cpu=10m")
		env.Create(testenv.LocalVolume("old"), testenv.JobPod("build", "new"))
		env.Pool.Spec.Replicas = &replicas

		_, err := deprovisioning.NewController(env.gated, env.Cluster, env.Provider, env.Clock, env.Recorder).Reconcile(env.Context, env.Pool)

		require.NoError(t, err)
		var claims karpv1.NodeClaimList
		require.NoError(t, env.Client.List(env.Context, &claims))
		var names []string
		for _, claim := range claims.Items {
			if claim.DeletionTimestamp == nil {
				names = append(names, claim.Name)
			}
		}
		assert.Equal(t, staying, names)
	}
}
