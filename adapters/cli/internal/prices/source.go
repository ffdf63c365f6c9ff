// Package prices holds the plans and prices that a command works with: live ones, those of a file, or the built-in sample.
package prices

import (
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Source is a catalog that has been read.
type Source struct {
	*catalog.Catalog

	Classes *readiness.Resolver
	// Origin is a sentence that says where the figures are from.
	Origin string
	// Sample is set for the built-in sample, which lists only some of UpCloud's plans.
	Sample bool
	// Live is set if quota and stock are known.
	Live bool
	// OfCluster is set if the zone comes from a real cluster.
	OfCluster bool
	// SpendLimit is the value of UPCLOUD_SPEND_LIMIT.
	SpendLimit spend.Limit
}
