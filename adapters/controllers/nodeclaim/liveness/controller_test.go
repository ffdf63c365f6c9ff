package liveness_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/liveness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type environment struct {
	t          *testing.T
	kube       client.Client
	api        *upcloud.Client
	class      *v1alpha2.UpCloudNodeClass
	recorder   testenv.Recorder
	pauses     *launch.Pauses
	controller *liveness.Controller
	made       int
}

func inEnvironment(t *testing.T, boot time.Duration, test func(*environment)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := &environment{t: t, pauses: launch.NewPauses(), class: &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}}}
		env.kube = testenv.Kubernetes(env.class).Build()
		_, env.api = testenv.Cloud(t, upcloudtest.Config{Timing: upcloudtest.Timing{Boot: boot}})
		env.controller = liveness.NewController(
			clock.RealClock{}, env.kube,
			nodeclaim.NewTerminator(clock.RealClock{}, env.kube, &env.recorder, env.pauses, &testenv.Meter{}),
			testenv.Fleet(env.api, &testenv.Meter{}), kube.NewHealth(env.kube, repair.Toleration(3*time.Minute)),
			testenv.Snapshots(env.kube), repair.Toleration(3*time.Minute),
		)
		test(env)
	})
}

// claim has a server, and the conditions named are true from now.
func (env *environment) claim(conditions ...string) *karpv1.NodeClaim {
	env.made++
	name := fmt.Sprint("n", env.made)
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now(), Annotations: map[string]string{
			v1alpha2.AnnotationLaunchAttempt: `{"began":"2000-01-01T00:00:00Z","tokenID":"abcdef"}`,
		}},
		Spec: karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha2.Group, Kind: v1alpha2.Kind, Name: "default"}},
	}
	created, err := env.api.CreateServer(env.t.Context(), testenv.Spec(nodeclaim.Identity(claim)))
	require.NoError(env.t, err)
	claim.Status.ProviderID = created.ID.ProviderID()
	claim.Status.NodeName = name
	for _, condition := range conditions {
		claim.StatusConditions().SetTrue(condition)
	}
	env.create(claim)
	return claim
}

func (env *environment) create(object client.Object) {
	require.NoError(env.t, env.kube.Create(env.t.Context(), object))
}

// removedAfter checks that the NodeClaim is kept for exactly this long, and reports whether it is then deleted.
func (env *environment) removedAfter(claim *karpv1.NodeClaim, wait time.Duration) bool {
	env.t.Helper()
	result, err := env.controller.Reconcile(env.t.Context(), claim)
	require.NoError(env.t, err)
	require.Equal(env.t, wait, result.RequeueAfter)
	time.Sleep(wait)
	_, err = env.controller.Reconcile(env.t.Context(), claim)
	require.NoError(env.t, err)
	return env.kube.Get(env.t.Context(), client.ObjectKeyFromObject(claim), claim) != nil
}

func TestAServerThatNeverJoinsGoesWithHowFarItGot(t *testing.T) {
	for progress, boot := range map[string]time.Duration{"created": time.Hour, "started": 0, "asked for a certificate": 0} {
		inEnvironment(t, boot, func(env *environment) {
			if progress == "asked for a certificate" {
				env.create(&certificatesv1.CertificateSigningRequest{
					ObjectMeta: metav1.ObjectMeta{Name: "csr"}, Spec: certificatesv1.CertificateSigningRequestSpec{Username: "system:bootstrap:abcdef"},
				})
			}
			require.True(env.t, env.removedAfter(env.claim(), 14*time.Minute))
			assert.Contains(env.t, env.recorder.Messages("NodeDidNotJoin")[0], "as far as: "+progress+";")
		})
	}
}

func TestThreeFailuresInARowPauseTheClass(t *testing.T) {
	inEnvironment(t, 0, func(env *environment) {
		fail := func() (paused bool) {
			claim := env.claim(karpv1.ConditionTypeRegistered)
			env.create(testenv.Node(claim.Name, corev1.ConditionTrue))
			require.True(env.t, env.removedAfter(claim, 30*time.Minute), "a short toleration does not hurry a first boot")
			_, paused = env.pauses.Active(nodeclass.Version(env.class))
			return paused
		}
		assert.Equal(env.t, []bool{false, false}, []bool{fail(), fail()})
		time.Sleep(time.Minute)
		require.False(env.t, env.removedAfter(env.claim(karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized), 0))

		assert.Equal(env.t, []bool{false, false, true}, []bool{fail(), fail(), fail()})
		assert.Contains(env.t, env.recorder.Messages("NodeDidNotInitialize")[0], "as far as: registered;")
	})
}

func TestARebootThatDoesNotHelpEndsInReplacementButNotInAnOutage(t *testing.T) {
	for unhealthy, removed := range []bool{false, true, false} {
		inEnvironment(t, 0, func(env *environment) {
			claim := env.claim(karpv1.ConditionTypeRegistered, karpv1.ConditionTypeRebooting)
			for i, name := range []string{claim.Name, "other"} {
				env.create(testenv.Node(name, map[bool]corev1.ConditionStatus{true: corev1.ConditionUnknown, false: corev1.ConditionTrue}[i < unhealthy]))
			}
			assert.Equal(env.t, removed, env.removedAfter(claim, 2*time.Minute), "%d unhealthy", unhealthy)
		})
	}
}

func TestAGPUNodeGetsHalfAnHourToReportAGPU(t *testing.T) {
	for name, c := range map[string]struct {
		capacity             corev1.ResourceList
		initialized, optsOut bool
		removed              bool
	}{
		"none":                        {removed: true},
		"none, and no pod wanted one": {initialized: true, removed: true},
		"a plugin that finds none":    {capacity: corev1.ResourceList{"nvidia.com/gpu": {}}, removed: true},
		"a plugin that is restarting": {capacity: corev1.ResourceList{"nvidia.com/gpu": {}}, initialized: true},
		"a partitioned GPU":           {capacity: corev1.ResourceList{"nvidia.com/mig-1g.10gb": resource.MustParse("7")}, initialized: true},
		"do-not-repair":               {optsOut: true},
	} {
		inEnvironment(t, 0, func(env *environment) {
			claim := env.claim(karpv1.ConditionTypeRegistered)
			claim.Labels = map[string]string{v1alpha2.LabelGPUCount: "1"}
			if c.initialized {
				claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
			}
			n := testenv.Node(claim.Name, corev1.ConditionTrue)
			n.Status.Capacity = c.capacity
			n.Annotations = map[string]string{karpv1.DoNotRepairAnnotationKey: fmt.Sprint(c.optsOut)}
			env.create(n)

			assert.Equal(env.t, c.removed, env.removedAfter(claim, 30*time.Minute), name)
			assert.Equal(env.t, c.removed, len(env.recorder.Messages("GPUNotReported")) == 1, name)
		})
	}
}
