package serverlabels_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/serverlabels"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestChangedLabelsAreAppliedOnceAndAFailureIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, api := testenv.Cloud(t, upcloudtest.Config{})
		claim := testenv.NodeClaim("web", karpv1.ConditionTypeRegistered)
		created, err := api.CreateServer(t.Context(), testenv.Spec(nodeclaim.Identity(claim)))
		require.NoError(t, err)
		synctest.Wait()
		claim.Status.ProviderID = created.ID.ProviderID()
		class := testenv.NodeClass()
		class.Spec.ServerLabels = map[string]v1alpha2.ServerLabelValue{"team": "shop"}
		recorder := &testenv.Recorder{}
		controller := serverlabels.NewController(testenv.Kubernetes(class, claim).Build(), recorder, testenv.Fleet(api, &testenv.Meter{}))
		retryAfter := func() time.Duration {
			result, err := controller.Reconcile(t.Context(), claim)
			require.NoError(t, err)
			return result.RequeueAfter
		}

		cloud.Inject(upcloudtest.Fault{Operation: "getServer", Status: http.StatusForbidden, Code: "SERVER_FORBIDDEN", Times: 1})
		assert.Positive(t, retryAfter())
		assert.Len(t, recorder.Messages("RelabelFailed"), 1)

		assert.Zero(t, retryAfter())
		assert.Equal(t, "shop", cloud.Servers()[0].Labels["team"])
		calls := len(cloud.Calls())
		assert.Zero(t, retryAfter())
		assert.Len(t, cloud.Calls(), calls)
	})
}
