package nodepool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestListedNodePoolsAreOursAndOrderedByWeight(t *testing.T) {
	builder := testenv.Kubernetes()
	for name, edit := range map[string]func(*karpv1.NodePool){
		"light":   func(*karpv1.NodePool) {},
		"heavy":   func(p *karpv1.NodePool) { p.Spec.Weight = new(int32(10)) },
		"foreign": func(p *karpv1.NodePool) { p.Spec.Template.Spec.NodeClassRef.Kind = "Other" },
	} {
		pool := testenv.NodePool()
		pool.Name = name
		edit(pool)
		builder.WithObjects(pool)
	}

	pools, err := nodepool.List(t.Context(), builder.Build())

	require.NoError(t, err)
	require.Len(t, pools, 2)
	assert.Equal(t, []string{"heavy", "light"}, []string{pools[0].Name, pools[1].Name})
}
