package launchesallowed_test

import (
	"context"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodepool/launchesallowed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

func TestAPauseIsShownOnTheNodePoolUntilItIsEdited(t *testing.T) {
	env := coretest.New(t)
	kubeClient := interceptor.NewClient(env.Client, interceptor.Funcs{
		SubResourcePatch: func(ctx context.Context, c client.Client, _ string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			return c.Patch(ctx, object, patch)
		},
	})
	controller := launchesallowed.NewController(kubeClient, env.Recorder, env.Purchases, env.Breaker)
	condition := func() *status.Condition {
		_, err := controller.Reconcile(env.Context)
		require.NoError(t, err)
		name := client.ObjectKeyFromObject(env.Pool)
		env.Pool = &karpv1.NodePool{}
		require.NoError(t, env.Client.Get(env.Context, name, env.Pool))
		return env.Pool.StatusConditions(status.WithObservedOnly()).Get(v1alpha2.ConditionLaunchesAllowed)
	}
	env.Pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	env.Pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	require.NoError(t, env.Client.Update(env.Context, env.Pool))
	assert.Nil(t, condition())

	env.Waste(waste.BatchesToPause)
	assert.Equal(t, "WastedPurchases", condition().Reason)
	assert.True(t, condition().IsFalse())
	assert.True(t, env.Pool.StatusConditions().Root().IsTrue())
	assert.Len(t, env.Recorder.Messages("WastedPurchases"), 1)

	env.Update(env.Pool)
	assert.Nil(t, condition())

	env.Pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "lots"}
	env.Update(env.Pool)
	assert.Equal(t, "InvalidSpendLimit", condition().Reason)
}
