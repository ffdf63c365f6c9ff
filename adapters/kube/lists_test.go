package kube_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAnotherProvidersObjectsAreNotListed(t *testing.T) {
	claim := testenv.NodeClaim("theirs")
	claim.Spec.NodeClassRef.Group = "karpenter.k8s.aws"
	pool := testenv.NodePool()
	pool.Name = "theirs"
	pool.Spec.Template.Spec.NodeClassRef.Kind = "EC2NodeClass"
	kubeClient := testenv.Kubernetes(claim, pool, testenv.NodeClaim("ours"), testenv.NodePool()).Build()

	claims, claimsErr := kube.ListNodeClaims(t.Context(), kubeClient)
	pools, poolsErr := kube.ListNodePools(t.Context(), kubeClient)

	require.NoError(t, errors.Join(claimsErr, poolsErr))
	assert.Equal(t, []string{"ours"}, slices.Collect(maps.Keys(kube.ByName(claims))))
	assert.Equal(t, []string{testenv.Name}, slices.Collect(maps.Keys(kube.ByName(pools))))
}
