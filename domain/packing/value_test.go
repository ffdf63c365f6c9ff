package packing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func sized(name string, cores, gib int64, cents pricing.Rate) packing.Plan {
	return packing.Plan{Name: name, Allocatable: packing.Size{MilliCPU: cores * 1000, MemoryBytes: gib << 30, Pods: 110}, Price: cents}
}

var plans = []packing.Plan{
	sized("huge", 64, 192, 105), sized("large", 12, 24, 14), sized("overpriced", 2, 4, 4), sized("roomy", 4, 16, 4), sized("small", 4, 8, 3), sized("tiny", 1, 2, 1),
}

func TestBestValueStopsWhereSizeStopsPaying(t *testing.T) {
	assert.Equal(t, []string{"tiny", "small", "roomy"}, packing.BestValue(plans))
	assert.Empty(t, packing.BestValue(nil))
}
