package takeover_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/takeover"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// otherProvidersNode is as the upcloud-tools provider leaves one: no NodeClaim label on the server, and no label on the disk.
func otherProvidersNode(t *testing.T, env *coretest.Environment) *karpv1.NodeClaim {
	t.Helper()
	spec := testenv.Spec(server.Claim{Name: "old", UID: "old"})
	spec.Labels = testenv.Owner().Fleet()
	spec.DiskLabels = nil
	created, err := env.API.CreateServer(t.Context(), spec)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return env.Cloud.Servers()[0].State == "started" }, time.Minute, time.Millisecond)
	claim := testenv.NodeClaim("old")
	claim.Status.ProviderID = created.ID.ProviderID()
	claim.Annotations = map[string]string{v1alpha2.AnnotationHash: "0123", v1alpha2.AnnotationHashVersion: "v2"}
	env.Create(claim)
	return claim
}

func reconcileOnce(env *coretest.Environment, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	return takeover.NewController(env.Client, env.Recorder, env.InstanceTypes, env.Fleet).Reconcile(env.Context, claim)
}

func TestANodeThatIsTakenOverMatchesItsNodeClassUntilThatChanges(t *testing.T) {
	env := coretest.New(t)
	claim := otherProvidersNode(t, env)

	for range 2 {
		_, err := reconcileOnce(env, claim)
		require.NoError(t, err)
	}

	assert.Len(t, env.Recorder.Messages("TakenOver"), 1)
	disk := env.Cloud.Storages()[0]
	assert.Subset(t, claim.Annotations, map[string]string{
		v1alpha2.AnnotationHashVersion: "v3", v1alpha2.AnnotationRootDisk: disk.UUID, v1alpha2.AnnotationAdoptedTemplate: upcloudtest.TemplateID, v1alpha2.AnnotationCentsPerHour: "3.0673",
	})
	assert.Subset(t, disk.Labels, testenv.Owner().RootDisks())
	for _, want := range []cloudprovider.DriftReason{"", "NodeClassDrifted"} {
		drifted, err := env.Provider.GetDriftStatus(env.Context, claim)
		require.NoError(t, err)
		assert.Equal(t, want, drifted.Reason)
		env.Class.Spec.UserData += "#!/bin/sh"
		env.Update(env.Class)
	}
}

func TestATakeoverWaitsForTheNodeClassSkipsADriftedNodeAndReportsAFailure(t *testing.T) {
	for name, c := range map[string]struct {
		arrange        func(*coretest.Environment, *karpv1.NodeClaim)
		retries, fails bool
	}{
		"the NodeClass is not checked yet": {retries: true, arrange: func(env *coretest.Environment, _ *karpv1.NodeClaim) {
			env.Class.Generation++
			env.Update(env.Class)
		}},
		"already drifted": {arrange: func(_ *coretest.Environment, claim *karpv1.NodeClaim) {
			claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "NodeClassDrifted", "")
		}},
		"the server is gone": {arrange: func(env *coretest.Environment, _ *karpv1.NodeClaim) {
			require.NoError(t, env.Cloud.DeleteServer(env.Cloud.Servers()[0].UUID))
		}},
		"UpCloud refuses": {fails: true, arrange: func(env *coretest.Environment, _ *karpv1.NodeClaim) {
			env.Cloud.Inject(upcloudtest.Fault{Operation: "getServer", Status: http.StatusForbidden, Code: "SERVER_FORBIDDEN"})
		}},
	} {
		env := coretest.New(t)
		claim := otherProvidersNode(t, env)
		c.arrange(env, claim)

		result, err := reconcileOnce(env, claim)

		assert.Equal(t, c.retries, result.RequeueAfter > 0, name)
		assert.Equal(t, c.fails, err != nil, name)
		assert.Equal(t, c.fails, len(env.Recorder.Messages("AdoptionFailed")) == 1, name)
		assert.Equal(t, "v2", claim.Annotations[v1alpha2.AnnotationHashVersion], name)
	}
}
