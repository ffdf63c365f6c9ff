package revoker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

func launchedAgo(age time.Duration, edits ...func(*karpv1.NodeClaim)) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		v1alpha2.AnnotationLaunchAttempt: fmt.Sprintf(`{"began":%q,"tokenID":"abcdef"}`, time.Now().Add(-age).Format(time.RFC3339)),
	}}}
	for _, edit := range edits {
		edit(claim)
	}
	return claim
}

func joined(claim *karpv1.NodeClaim) {
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
}

func deleted(claim *karpv1.NodeClaim) { claim.DeletionTimestamp = new(metav1.Now()) }

func TestATokenIsRevokedWhenNoLongerNeededAndStillValid(t *testing.T) {
	for name, c := range map[string]struct {
		claim   *karpv1.NodeClaim
		revoked bool
	}{
		"still joining":     {launchedAgo(time.Minute), false},
		"joined":            {launchedAgo(time.Minute, joined), true},
		"being deleted":     {launchedAgo(time.Minute, deleted), true},
		"about to expire":   {launchedAgo(19*time.Minute, joined), true},
		"expired":           {launchedAgo(21*time.Minute, joined), false},
		"no launch attempt": {launchedAgo(0, joined, func(c *karpv1.NodeClaim) { c.Annotations = nil }), false},
	} {
		t.Run(name, func(t *testing.T) {
			credentials := mocks.NewCredentials(t)
			if c.revoked {
				credentials.EXPECT().Revoke(mock.Anything, "abcdef").Return(nil).Once()
			}
			_, err := NewController(credentials).Reconcile(t.Context(), c.claim)
			require.NoError(t, err)
		})
	}
}

func TestTheRevokerRunsOnlyWhenATokenStopsBeingNeeded(t *testing.T) {
	assert.True(t, tokenToRevokeChanged(launchedAgo(0), launchedAgo(0, joined)))
	assert.False(t, tokenToRevokeChanged(launchedAgo(0), launchedAgo(0)))
	assert.False(t, tokenToRevokeChanged(launchedAgo(0, joined), launchedAgo(0, joined, deleted)))
}
