package nodeclaim_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

var attempt = server.Attempt{Began: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), TokenID: "abcdef", Template: "t", Hash: "h"}

func storedClaim() (*karpv1.NodeClaim, client.Client) {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1", Finalizers: []string{karpv1.TerminationFinalizer}}}
	return claim, fake.NewClientBuilder().WithObjects(claim).Build()
}

func TestEveryAttemptStoreUsesCompareAndSwap(t *testing.T) {
	claim, kube := storedClaim()
	id := nodeclaim.Identity(claim)
	for _, attempts := range []ports.Attempts{nodeclaim.NewAttempts(kube, kube), &testenv.Attempts{}} {
		last := func() server.Attempt {
			stored, err := attempts.Last(t.Context(), id)
			require.NoError(t, err)
			return stored
		}
		assert.Zero(t, last())
		require.NoError(t, attempts.Replace(t.Context(), id, server.Attempt{}, attempt))
		require.Error(t, attempts.Replace(t.Context(), id, server.Attempt{}, server.Attempt{Began: time.Now()}))
		assert.Equal(t, attempt, last())
		require.NoError(t, attempts.Replace(t.Context(), id, attempt, server.Attempt{}))
		assert.Zero(t, last())
	}
}

// The annotation is stored in users' clusters.
func TestTheAttemptsFormatNeverChanges(t *testing.T) {
	claim, kube := storedClaim()
	require.NoError(t, nodeclaim.NewAttempts(kube, kube).Replace(t.Context(), nodeclaim.Identity(claim), server.Attempt{}, attempt))

	require.NoError(t, kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
	assert.JSONEq(t, `{"began":"2026-01-02T03:04:05.000000006Z","tokenID":"abcdef","template":"t","hash":"h"}`, claim.Annotations[v1alpha2.AnnotationLaunchAttempt])
}

func TestNoAttemptBeginsOnADeletedOrReplacedNodeClaim(t *testing.T) {
	claim, kube := storedClaim()
	attempts := nodeclaim.NewAttempts(kube, kube)
	require.ErrorContains(t, attempts.Replace(t.Context(), server.Claim{Name: "a", UID: "2"}, server.Attempt{}, attempt), "replaced by another")

	require.NoError(t, kube.Delete(t.Context(), claim))
	require.ErrorContains(t, attempts.Replace(t.Context(), nodeclaim.Identity(claim), server.Attempt{}, attempt), "deleted")
}

type countingReader struct {
	client.Reader

	gets int
}

func (r *countingReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	r.gets++
	return r.Reader.Get(ctx, key, object, options...)
}

func TestALaunchReadsItsNodeClaimOnce(t *testing.T) {
	claim, kube := storedClaim()
	live := &countingReader{Reader: kube}
	attempts := nodeclaim.NewAttempts(live, kube)

	last, err := attempts.Last(t.Context(), nodeclaim.Identity(claim))
	require.NoError(t, err)
	require.NoError(t, attempts.Replace(t.Context(), nodeclaim.Identity(claim), last, attempt))

	assert.Equal(t, 1, live.gets)
}

func TestAChangeAfterTheReadIsSeenBeforeTheAttemptBegins(t *testing.T) {
	for want, change := range map[string]func(client.Client, *karpv1.NodeClaim) error{
		"deleted": func(kube client.Client, claim *karpv1.NodeClaim) error { return kube.Delete(t.Context(), claim) },
		"another controller": func(kube client.Client, claim *karpv1.NodeClaim) error {
			return nodeclaim.NewAttempts(kube, kube).Replace(t.Context(), nodeclaim.Identity(claim), server.Attempt{}, attempt)
		},
	} {
		claim, kube := storedClaim()
		attempts := nodeclaim.NewAttempts(kube, kube)
		last, err := attempts.Last(t.Context(), nodeclaim.Identity(claim))
		require.NoError(t, err)
		require.NoError(t, change(kube, claim))

		assert.ErrorContains(t, attempts.Replace(t.Context(), nodeclaim.Identity(claim), last, attempt), want)
	}
}
