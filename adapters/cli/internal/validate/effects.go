package validate

import (
	"context"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// Warnings returns the findings on NodePools whose settings have no effect.
func (o *Objects) Warnings(ctx context.Context, source *prices.Source) []manifest.Problem {
	c := checker{Objects: &Objects{Classes: o.Classes, overlayResources: o.overlayResources}, prices: source}
	for _, pool := range o.Pools {
		c.checkEffects(ctx, pool, nil)
	}
	return c.Problems
}

// checkEffects adds the findings that doctor and the NodeClass's status give too, unless the field has one of the earlier problems.
func (c checker) checkEffects(ctx context.Context, pool Pool, earlier []manifest.Problem) {
	var spec domain.Spec
	for _, class := range c.Classes {
		if class.Name == pool.Spec.Template.Spec.NodeClassRef.Name {
			spec, _ = nodeclass.Parse(class.Spec)
		}
	}
	catalog := nodepool.Catalog{Offers: c.resolve(ctx, spec).Offers, IsSample: c.prices.Sample, OtherResources: c.overlayResources}
	if c.prices.OfCluster {
		catalog.Zone = c.prices.Snapshot().Cluster.Value.Zone
	}
	for _, warning := range nodepool.Warnings(pool.NodePool, catalog) {
		if !slices.ContainsFunc(earlier, func(p manifest.Problem) bool { return isWithin(warning.Field, p.Field) }) && !c.hasErrorAt(pool.Source, warning.Field) {
			c.report(manifest.Warning, pool.Source, "spec", warning)
		}
	}
}

func isWithin(field, parent string) bool {
	return field == parent || strings.HasPrefix(field, parent+"[")
}
