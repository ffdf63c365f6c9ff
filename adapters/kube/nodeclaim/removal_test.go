package nodeclaim_test

import (
	"errors"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func TestTheStoredRemovalAndStopNeverChangeTheirFormats(t *testing.T) {
	claim := testenv.NodeClaim("a")
	api := testenv.Kubernetes(claim).Build()
	removal := nodeclaim.Removal{At: noon, Reason: nodeclaim.ForRebalancing, SavingPerHour: 0.25}
	stop := nodeclaim.Stop{DeleteAt: noon, DoNotDisruptPod: "shop/db", KeepsItsPlace: true, StartedAt: noon}

	require.NoError(t, errors.Join(nodeclaim.StoreRemoval(t.Context(), api, claim, removal), nodeclaim.StoreStop(t.Context(), api, claim, stop)))

	require.NoError(t, api.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
	assert.Equal(t, map[string]string{
		"karpenter.k8s.upcloud/removal": `{"at":"2027-01-01T12:00:00Z","reason":"rebalancing","savingPerHour":0.25}`,
		"karpenter.k8s.upcloud/stopped": `{"deleteAt":"2027-01-01T12:00:00Z","doNotDisruptPod":"shop/db","keepsItsPlace":true,"startedAt":"2027-01-01T12:00:00Z"}`,
	}, claim.Annotations)
	claim.DeletionTimestamp = new(metav1.NewTime(noon.Add(time.Second)))
	assert.Equal(t, removal, nodeclaim.RemovalOf(claim))
	claim.DeletionTimestamp = new(metav1.NewTime(noon.Add(time.Hour)))
	assert.False(t, nodeclaim.RemovalOf(claim).IsOurChoice(), "someone else has deleted it since")
}

func TestATerminationGracePeriodAppliesFromADriftOrFromExpireAfter(t *testing.T) {
	drifted := noon.Add(time.Hour)
	expires := noon.Add(10 * time.Hour)
	for reason, want := range map[drift.Reason]time.Time{"": expires, drift.Expiring: expires, drift.NoRoomForDaemonSet: expires, drift.TemplateChanged: drifted} {
		claim := testenv.NodeClaim("a")
		claim.CreationTimestamp = metav1.NewTime(noon)
		claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("10h")
		if reason != "" {
			claim.StatusConditions(status.WithClock(kube.StoppedClock(drifted))).SetTrueWithReason(karpv1.ConditionTypeDrifted, string(reason), "")
		}
		assert.Zero(t, nodeclaim.ForcedFrom(claim))

		claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Minute}
		assert.Equal(t, want, nodeclaim.ForcedFrom(claim), reason)
	}
}
