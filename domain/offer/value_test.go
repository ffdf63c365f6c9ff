package offer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

func sized(name string, cores, gib int64, cents pricing.Rate) offer.SizedPlan {
	return offer.SizedPlan{Name: name, Allocatable: offer.Size{MilliCPU: cores * 1000, MemoryBytes: gib << 30, Pods: 110}, Price: cents}
}

var plans = []offer.SizedPlan{
	sized("huge", 64, 192, 105), sized("large", 12, 24, 14), sized("overpriced", 2, 4, 4), sized("roomy", 4, 16, 4), sized("small", 4, 8, 3), sized("tiny", 1, 2, 1),
}

func TestBestValueStopsWhereSizeStopsPaying(t *testing.T) {
	assert.Equal(t, []string{"tiny", "small", "roomy"}, offer.BestValue(plans))
	assert.Empty(t, offer.BestValue(nil))
}
