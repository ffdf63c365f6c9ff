package steering_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/steering"
)

func TestANodeIsAvoidedTheLessWorthItHolds(t *testing.T) {
	for name, c := range map[string]struct {
		node steering.Node
		want steering.Level
	}{
		"full":                           {steering.Node{IsSteered: true, WorthShare: 0.95}, 0},
		"nearly full":                    {steering.Node{IsSteered: true, WorthShare: 0.8}, 1},
		"half full":                      {steering.Node{IsSteered: true, WorthShare: 0.5}, 2},
		"empty":                          {steering.Node{IsSteered: true}, 3},
		"half full, and pinned":          {steering.Node{IsSteered: true, WorthShare: 0.5, IsPinned: true}, 1},
		"the same, but expensive":        {steering.Node{IsSteered: true, WorthShare: 0.5, IsPinned: true, IsExpensive: true}, 2},
		"a pod has preferences":          {steering.Node{IsSteered: true, MayBePreferred: true}, 0},
		"its NodePool is steady":         {steering.Node{}, 0},
		"leaving comes after all others": {steering.Node{WorthShare: 1, IsLeaving: true}, 3},
	} {
		assert.Equal(t, c.want, c.node.Level(), name)
	}
}

func TestAnExpensiveNodeSuitsAPodThatNeedsHalfItsPrice(t *testing.T) {
	assert.True(t, steering.Suits(12, 6))
	assert.False(t, steering.Suits(12, 5))
}

func TestARestrictionGivesWayToWhateverNeedsTheNode(t *testing.T) {
	for node, want := range map[steering.ExpensiveNode]bool{
		{}:                                     true,
		{IsRestricted: true, AwaitsPods: true}: true,
		{AwaitsPods: true}:                     false,
		{IsRestricted: true, LacksDaemonSetPod: true}: false,
		{IsRestricted: true, IsNeeded: true}:          false,
	} {
		assert.Equal(t, want, node.NeedsRestriction(), "%+v", node)
	}
}

func TestANodeThatMovablePodsUseWellStaysAnyway(t *testing.T) {
	allocatable := capacity.Amounts{capacity.CPU: 6000, capacity.Memory: 16 * capacity.GiB}

	assert.True(t, steering.StaysAnyway(capacity.Amounts{capacity.CPU: 3000}, allocatable))
	assert.False(t, steering.StaysAnyway(capacity.Amounts{capacity.CPU: 2999}, allocatable))
}
