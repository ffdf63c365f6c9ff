package nodepool_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestABudgetIsEvaluatedAtTheTimeAskedFor(t *testing.T) {
	pool := testenv.NodePool()
	pool.Spec.Disruption.Budgets = []karpv1.Budget{
		{Nodes: "50%"},
		{Nodes: "0", Schedule: new("20 * * * *"), Duration: &metav1.Duration{Duration: 40 * time.Minute}, Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty}},
	}
	at := func(minute, second int) time.Time { return time.Date(2026, 12, 1, 9, minute, second, 0, time.UTC) }
	empty := nodepool.Budget(pool, karpv1.DisruptionReasonEmpty)

	assert.Equal(t, []int{2, 0, 0, 3}, []int{empty(4, at(19, 59)), empty(4, at(20, 0)), empty(4, at(59, 59)), empty(6, at(60, 0))})
	assert.Equal(t, 2, nodepool.Budget(pool, karpv1.DisruptionReasonDrifted)(4, at(30, 0)))
}
