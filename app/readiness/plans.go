package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

func (r *Report) checkPlans(known *catalog.Snapshot, spec nodeclass.Spec) *Problem {
	if err := known.MissingToOffer(); err != nil {
		return notDiscovered(err)
	}
	list := known.PriceList.Value
	families := familiesOf(list.Plans)
	for _, family := range spec.Filter.Families {
		if !slices.Contains(families, family) {
			return newProblem("UnknownFamily", advice.Problem{
				Field: "spec.planFilter.families", Cause: fmt.Sprintf("UpCloud has no family %q", family), Fix: fmt.Sprintf("use one of %v", families),
			})
		}
	}

	// Plans are counted for the widest possible NodePool, one that names every family.
	inputs := offer.Inputs{
		Class: spec, Requirements: plan.Requirements{Families: families}, Cluster: r.Cluster,
		Template: r.Resolved.Template, GPUTemplate: r.Resolved.GPUTemplate, Prices: list.Prices,
	}
	excluded := map[plan.Exclusion]int{}
	preferredIsOffered := false
	anyMeetsStorage := false
	for _, p := range list.Plans {
		o := inputs.Offer(p)
		r.Offers = append(r.Offers, o)
		if o.Excluded != "" {
			excluded[o.Excluded]++
			continue
		}
		anyMeetsStorage = anyMeetsStorage || spec.Storage.With(inputs.Template).Satisfies(o.Disk)
		r.PlanCount++
		preferredIsOffered = preferredIsOffered || p.Name == spec.PreferredPlan
	}
	if r.PlanCount == 0 {
		return newProblem("NoPlans", advice.Problem{
			Cause: fmt.Sprintf("no plan is left (%s)", tally(excluded)), Fix: "widen spec.planFilter, or lower the reserves in spec.kubelet",
		})
	}
	if !anyMeetsStorage {
		r.warn(PlansCheck, advice.Problem{
			Field: "spec.storage",
			Cause: "every plan's bundled disk is smaller or slower, so only a NodePool that names a plan or family gets nodes",
			Fix:   "lower it, or allow CLOUDNATIVE",
		})
	}
	r.warnOfLostPlans(inputs, list.Plans)
	if spec.PreferredPlan != "" && !preferredIsOffered {
		r.warn(PlansCheck, advice.Problem{
			Field: "spec.plan",
			Cause: fmt.Sprintf("this UpCloudNodeClass does not offer %q, so the cheapest plan that fits is used", spec.PreferredPlan),
			Fix:   "correct or remove the field",
		})
	}
	return nil
}

// warnOfLostPlans warns of each setting that rules out cheap plans as a side effect. The plan filter does so on purpose.
func (r *Report) warnOfLostPlans(inputs offer.Inputs, plans []plan.Plan) {
	inputs.Requirements = plan.Requirements{}
	offers := make([]offer.Offer, len(plans))
	for i, p := range plans {
		offers[i] = inputs.Offer(p)
	}
	for _, setting := range []struct {
		reason     plan.Exclusion
		field, fix string
	}{
		{offer.DiskBelowRequest, "spec.storage", "lower or remove it or, if the price is intended, leave those plans out with spec.planFilter.families"},
		{offer.DiskBelowTemplate, "spec.templateUUID", "use a smaller template or, if the price is intended, leave those plans out with spec.planFilter.families"},
		{offer.DiskOfAnotherTier, "spec.templateUUID", "make the template from a disk of their tier or, if the price is intended, leave those plans out with spec.planFilter.families"},
		{offer.NoAllocatable, "spec.kubelet", "lower the reserves"},
	} {
		losses := offer.Losses(offers, setting.reason)
		if len(losses) == 0 {
			continue
		}
		worst := slices.MaxFunc(losses, func(a, b offer.Loss) int { return cmp.Compare(a.Factor(), b.Factor()) })
		r.warn(PlansCheck, advice.Problem{Field: setting.field, Fix: setting.fix, Cause: fmt.Sprintf(
			"it rules out %d of the cheapest plans, so a node can cost %.1f times as much: %s at %s in place of %s at %s",
			len(losses), worst.Factor(), worst.Substitute.Plan.Name, worst.Substitute.Price.Format(inputs.Prices.Currency),
			worst.Excluded.Plan.Name, worst.Excluded.Price.Format(inputs.Prices.Currency))})
	}
}

func familiesOf(plans []plan.Plan) []plan.Family {
	families := map[plan.Family]bool{}
	for _, p := range plans {
		families[p.Family] = true
	}
	return slices.Sorted(maps.Keys(families))
}

func tally(excluded map[plan.Exclusion]int) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(excluded)) {
		parts = append(parts, fmt.Sprintf("%s: %d", reason, excluded[reason]))
	}
	return strings.Join(parts, ", ")
}
