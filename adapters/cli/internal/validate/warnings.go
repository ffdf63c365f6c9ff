package validate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

const (
	// longConsolidateAfter is longer than the window in which a node can be removed, so a job that ends shortly before that window can cost another hour.
	longConsolidateAfter = 5 * time.Minute
	// largePlanCores is roughly the size above which plans cost more per core.
	largePlanCores = 16
)

// warnOfSettings warns about settings that work, but cost more or behave unexpectedly. listings is empty if they are not known.
func (c checker) warnOfSettings(ctx context.Context, pool Pool, listings []simulation.Listing) {
	c.checkSpendLimit(pool, listings)
	c.checkRebalance(pool)
	if pool.Spec.Replicas == nil {
		c.warnOfCost(pool, listings)
	}
	if len(listings) > 0 && !slices.ContainsFunc(listings, isOnDemand) && !c.hasOnDemandGPUs(ctx) {
		c.warn(pool.Source, templateSpec+".requirements", "the NodePool has only spot plans, so its pods wait whenever those are sold out or reclaimed",
			"allow on-demand too, or add a GPU NodePool with a lower weight")
	}
	class, found := c.classOf(pool)
	if !found {
		return
	}
	spec, _ := nodeclass.Parse(class.Spec)
	c.report(manifest.Warning, pool.Source, "spec.template", nodeclass.MissingFromNodePool(spec, pool.NodePool)...)
	if (spec.Storage.SizeGB > 0 || spec.Storage.Tier != "") && slices.ContainsFunc(listings, func(l simulation.Listing) bool { return l.Plan.IsBundle() }) {
		c.warn(class.Source, "spec.storage", fmt.Sprintf("NodePool %s allows plans with a bundled disk, which ignore the size and tier set here", pool.Name),
			"restrict the NodePool to CLOUDNATIVE and GPU plans if the disk must be exactly this")
	}
}

func (c checker) warnOfCost(pool Pool, listings []simulation.Listing) {
	if len(pool.Spec.Limits) == 0 && !c.hasSpendLimit(pool) {
		c.warn(pool.Source, "spec.limits", "only the account's quota limits the NodePool's cost", "set limits.cpu and limits.memory, or a spend limit")
	}
	if after := pool.Spec.Disruption.ConsolidateAfter.Duration; after != nil && *after > longConsolidateAfter && nodepool.SettingsOf(pool.NodePool).PaidHour {
		c.warn(pool.Source, "spec.disruption.consolidateAfter", "nodes are already kept for their paid hour, and this extra wait often costs another hour", "set it to 0s")
	}
	if nodepool.SettingsOf(pool.NodePool).PackForPrice {
		return
	}
	if len(pool.Spec.Template.Spec.Requirements) == 0 {
		c.warn(pool.Source, templateSpec+".requirements", "the NodePool has no requirements, so it may launch any plan of its UpCloudNodeClass", "name the families or sizes that you want")
	}
	for _, l := range slices.Backward(listings) {
		if !l.Plan.HasGPU() && l.Plan.Cores > largePlanCores {
			c.warn(pool.Source, "metadata.annotations", fmt.Sprintf("Karpenter fills the largest plan allowed, up to %s, and large plans cost more per core", l.Plan.Name),
				"remove the annotation "+v1alpha2.AnnotationPackForPrice)
			return
		}
	}
}

func isOnDemand(l simulation.Listing) bool { return !l.Plan.IsSpot() }

func (c checker) hasOnDemandGPUs(ctx context.Context) bool {
	return slices.ContainsFunc(c.Pools, func(pool Pool) bool {
		return !c.hasErrorAt(pool.Source, templateSpec+".requirements") &&
			slices.ContainsFunc(c.listings(ctx, pool, pool.Spec.Template.Spec.Requirements...), func(l simulation.Listing) bool { return l.Plan.HasGPU() && isOnDemand(l) })
	})
}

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
	if class, found := c.classOf(pool); found {
		spec, _ = nodeclass.Parse(class.Spec)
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

// checkSpendLimit takes the NodePool's plans, cheapest first. They are empty if they are not known.
func (c checker) checkSpendLimit(pool Pool, listings []simulation.Listing) {
	limits, err := nodepool.SpendLimits(pool.NodePool, spend.Limit{})
	if err != nil {
		c.report(manifest.Error, pool.Source, nodepool.SpendLimitField, advice.Of(err))
		return
	}
	if rate, isSet := limits.Pool.Rate(); isSet && len(listings) > 0 && rate < listings[0].Quote.Total() {
		c.warn(pool.Source, nodepool.SpendLimitField, fmt.Sprintf("it allows no node: the cheapest plan, %s, costs %s",
			listings[0].Plan.Name, listings[0].Quote.Total().Format(c.prices.Currency())), "raise it")
	}
}

// hasSpendLimit reports whether the NodePool's annotation or UPCLOUD_SPEND_LIMIT bounds its cost.
func (c checker) hasSpendLimit(pool Pool) bool {
	limits, err := nodepool.SpendLimits(pool.NodePool, c.prices.SpendLimit)
	return err != nil || limits.Any()
}

// classOf takes the last of several with one name, as kubectl apply does.
func (c checker) classOf(pool Pool) (_ Class, found bool) {
	class, found := kube.ByName(c.Classes)[pool.Spec.Template.Spec.NodeClassRef.Name]
	return class, found
}
