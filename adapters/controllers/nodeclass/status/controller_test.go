package status_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclass/status"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type environment struct {
	t          *testing.T
	cloud      *upcloudtest.Cloud
	class      *v1alpha2.UpCloudNodeClass
	recorder   *testenv.Recorder
	pauses     *launch.Pauses
	controller *status.Controller
}

// inEnvironment has a NodeClass with this spec that was never checked, and a NodePool. It runs on synctest's clock.
func inEnvironment(t *testing.T, spec v1alpha2.UpCloudNodeClassSpec, test func(*environment)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud, api := testenv.Cloud(t, upcloudtest.Config{})
		known := testenv.Catalog(t, api)
		env := &environment{t: t, cloud: cloud, recorder: &testenv.Recorder{}, pauses: launch.NewPauses()}
		env.class = &v1alpha2.UpCloudNodeClass{ObjectMeta: testenv.NodeClass().ObjectMeta, Spec: spec}
		env.controller = status.NewController(
			testenv.Kubernetes(env.class, testenv.NodePool()).Build(), env.recorder,
			readiness.NewResolver("", known, api, testenv.Tracer{}), env.pauses, known.Quota(), nil,
		)
		test(env)
	})
}

func (env *environment) reconcile() (requeueAfter time.Duration) {
	env.t.Helper()
	result, err := env.controller.Reconcile(env.t.Context(), env.class)
	require.NoError(env.t, err)
	return result.RequeueAfter
}

func TestAValidNodeClassBecomesReadyAndIsWrittenAndAnnouncedOnce(t *testing.T) {
	inEnvironment(t, v1alpha2.UpCloudNodeClassSpec{Labels: map[string]v1alpha2.LabelValue{"team": "shop"}}, func(env *environment) {
		assert.Zero(t, env.reconcile())
		version := env.class.ResourceVersion
		env.reconcile()

		assert.True(t, env.class.Readiness().IsTrue())
		assert.Equal(t, upcloudtest.TemplateID, env.class.Status.Template.UUID)
		assert.Equal(t, "fi-hel2", env.class.Status.Zone)
		assert.Equal(t, version, env.class.ResourceVersion)
		assert.Len(t, env.recorder.Messages("Ready"), 1)
		assert.Equal(t, env.class.Status.Warnings, env.recorder.Messages("ConfigurationWarning"))
		assert.Contains(t, env.class.Status.Warnings[0], "NodePool default lacks the label team=shop")
	})
}

func TestReadyRepeatsTheFirstProblem(t *testing.T) {
	spec := v1alpha2.UpCloudNodeClassSpec{KubeletArgs: []v1alpha2.KubeletArg{{Key: "node-ip"}}, PlanFilter: &v1alpha2.PlanFilter{Families: []string{"NONE"}}}
	inEnvironment(t, spec, func(env *environment) {
		env.reconcile()

		assert.Equal(t, "ValidationFailed", env.class.Readiness().Reason)
		assert.Contains(t, env.class.Readiness().Message, "spec.kubeletArgs[0]")
		assert.Equal(t, "UnknownFamily", env.class.StatusConditions().Get(v1alpha2.ConditionPlansReady).Reason)
		assert.Len(t, env.recorder.Messages("ValidationFailed"), 1)
	})
}

func TestAPausedNodeClassIsNotReadyUntilThePauseEnds(t *testing.T) {
	inEnvironment(t, v1alpha2.UpCloudNodeClassSpec{}, func(env *environment) {
		env.pauses.Begin(nodeclass.Version(env.class), backoff.Of(fault.OutOfCredit), "no credit")

		pause := env.reconcile()
		assert.Equal(t, time.Minute, pause)
		assert.Equal(t, "OutOfCredit", env.class.Readiness().Reason)

		time.Sleep(pause)
		env.reconcile()
		assert.True(t, env.class.Readiness().IsTrue())
	})
}

func TestACheckThatUpCloudCannotAnswerIsRepeatedSoon(t *testing.T) {
	inEnvironment(t, v1alpha2.UpCloudNodeClassSpec{TemplateUUID: upcloudtest.TemplateID}, func(env *environment) {
		env.cloud.Inject(upcloudtest.Fault{Operation: "getStorage", Status: http.StatusBadGateway})

		assert.Equal(t, 10*time.Second, env.reconcile())
		assert.Equal(t, readiness.NotDiscovered, env.class.Readiness().Reason)
	})
}

func TestTheDeletionOfANodeClaimShowsItsNodeClassesPauseAtOnce(t *testing.T) {
	inEnvironment(t, v1alpha2.UpCloudNodeClassSpec{}, func(env *environment) {
		claim := testenv.NodeClaim("web")
		deleted := claim.DeepCopy()
		deleted.DeletionTimestamp = new(metav1.Now())
		assert.Empty(t, env.controller.PausedClassOf(t.Context(), deleted))

		env.pauses.Begin(nodeclass.Version(env.class), backoff.NodesFailToJoin, "")

		assert.Empty(t, env.controller.PausedClassOf(t.Context(), claim))
		assert.Equal(t, deleted.Spec.NodeClassRef, env.controller.PausedClassOf(t.Context(), deleted))
	})
}
