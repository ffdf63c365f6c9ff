package nodeclaim_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	codec "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAnInterruptionIsReportedWhateverCoreDoesMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string]func(client.Client, *karpv1.NodeClaim) error{
		"changes the NodeClaim": func(c client.Client, claim *karpv1.NodeClaim) error { return c.Update(t.Context(), claim) },
		"removes the NodeClaim": func(c client.Client, claim *karpv1.NodeClaim) error { return c.Delete(t.Context(), claim) },
	} {
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "n1"}}
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		raced := false
		api := fake.NewClientBuilder().WithObjects(claim).WithInterceptorFuncs(interceptor.Funcs{
			Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
				if !raced {
					raced = true
					require.NoError(t, meanwhile(c, claim), name)
				}
				return c.Patch(ctx, object, patch, options...)
			},
		}).Build()
		var recorder testenv.Recorder

		err := nodeclaim.NewClaims(nodeclaim.ClaimsConfig{Client: api, Live: api, Recorder: &recorder}).Interrupt(t.Context(), codec.Identity(claim), "it was stopped")

		require.NoError(t, err, name)
		assert.Equal(t, []string{"it was stopped"}, recorder.Messages("Interrupted"), name)
		assert.True(t, apierrors.IsNotFound(api.Get(t.Context(), client.ObjectKeyFromObject(claim), claim)), name)
	}
}
