package nodegroup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
)

func TestTheSuggestedLimitLeavesRoomToReplaceEveryNode(t *testing.T) {
	for _, c := range []struct{ today, planned, want int }{{2, 1, 16}, {20, 12, 40}, {12, 20, 40}} {
		assert.Equal(t, c.want, nodegroup.CPULimit(c.today, c.planned))
	}
}
