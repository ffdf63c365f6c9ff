package cloudprovider_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	upcloudcloudprovider "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// The tests of package karpenter cover the choice of plan through Create.

func specOf(t *testing.T, env *coretest.Environment, claim *karpv1.NodeClaim) upcloudcloudprovider.LaunchSpec {
	t.Helper()
	resolved, err := env.InstanceTypes.ForNodeClaim(env.Context, claim)
	require.NoError(t, err)
	return upcloudcloudprovider.LaunchSpec{Resolved: resolved, Claim: claim}
}

func TestANodeRegistersWithEachTaintOnceAndTheNodeClaimsLabelsWin(t *testing.T) {
	env := coretest.New(t)
	env.Class.Spec.Taints = []v1alpha2.Taint{{Key: "team", Value: "class", Effect: "NoSchedule"}, {Key: "own", Effect: "NoSchedule"}}
	env.Class.Spec.Labels = map[string]v1alpha2.LabelValue{"team": "class", "own": "class"}
	env.Update(env.Class)
	claim := testenv.NodeClaim("a")
	claim.Labels["team"] = "claim"
	claim.Spec.Taints = []corev1.Taint{{Key: "team", Value: "claim", Effect: corev1.TaintEffectNoSchedule}}

	request, err := specOf(t, env, claim).Request()

	require.NoError(t, err)
	assert.Equal(t, []domain.Taint{
		{Key: "karpenter.sh/unregistered", Effect: "NoExecute"}, {Key: "team", Value: "claim", Effect: "NoSchedule"}, {Key: "own", Effect: "NoSchedule"},
	}, request.Taints)
	assert.Subset(t, request.NodeLabels(request.Offers[0].Plan), map[string]string{"team": "claim", "own": "class", corev1.LabelInstanceTypeStable: request.Offers[0].Plan.Name})
}

func TestANodeOverlaysPriceSetsTheOrder(t *testing.T) {
	env := coretest.New(t)
	overlay := func(_ string, it *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error) {
		if it.Name == coretest.SmallPlan {
			it = it.DeepCopy()
			it.Offerings[0].ApplyPriceOverlay("0.0001")
		}
		return it, nil
	}

	env.InstanceTypes = instancetype.NewProvider(env.Client, env.Catalog, env.Ledger, env.Breaker, overlay)

	request, err := specOf(t, env, testenv.NodeClaim("a")).Request()

	require.NoError(t, err)
	assert.Equal(t, coretest.SmallPlan, request.Offers[0].Plan.Name)
}

func TestAReservedNodeRegistersWithItsTaint(t *testing.T) {
	env := coretest.New(t)
	claim := testenv.NodeClaim("a")
	claim.Labels[v1alpha2.ReservationKey] = "abc"

	request, err := specOf(t, env, claim).Request()

	require.NoError(t, err)
	assert.Contains(t, request.Taints, domain.Taint{Key: v1alpha2.ReservationKey, Value: "abc", Effect: "NoSchedule"})
}
