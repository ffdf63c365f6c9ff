package advice_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

func TestListsAndCountsReadAsText(t *testing.T) {
	assert.Equal(t, "a, b", advice.Truncate([]string{"a", "b"}, 2))
	assert.Equal(t, "a, b and 2 more", advice.Truncate([]string{"a", "b", "c", "d"}, 2))
	assert.Equal(t, "1 node", advice.Counted(1, "node"))
	assert.Equal(t, "0 nodes", advice.Counted(0, "node"))
}
