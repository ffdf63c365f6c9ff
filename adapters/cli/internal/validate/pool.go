package validate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

const (
	templateSpec   = "spec.template.spec"
	templateLabels = "spec.template.metadata.labels"
)

type requirement = karpv1.NodeSelectorRequirementWithMinValues

func requirementPath(i int, field string) string {
	return fmt.Sprintf("%s.requirements[%d].%s", templateSpec, i, field)
}

func (c checker) checkPool(ctx context.Context, pool Pool) {
	c.checkClassRef(pool)
	const budgets = "spec.disruption.budgets"
	isReported := c.hasErrorAt(pool.Source, budgets)
	for i, budget := range pool.Spec.Disruption.Budgets {
		if _, err := budget.IsActive(clock.RealClock{}); err != nil && !isReported {
			c.fail(pool.Source, fmt.Sprintf("%s[%d].schedule", budgets, i), err.Error(), "write it as five cron fields, such as 0 9 * * 1-5")
		}
	}
	before := len(c.Problems)
	c.checkKeys(ctx, pool)
	// A malformed requirement cannot be matched against plans.
	if len(c.Problems) > before || c.hasErrorAt(pool.Source, templateSpec+".requirements") {
		c.warnOfSettings(ctx, pool, nil)
		return
	}
	listings := c.listings(ctx, pool, pool.Spec.Template.Spec.Requirements...)
	c.checkPlanNames(pool, len(listings) == 0)
	// Unknown plan names have been reported, but may hide another cause.
	if others := slices.DeleteFunc(slices.Clone(pool.Spec.Template.Spec.Requirements), namesPlans); len(listings) == 0 && (len(c.Problems) == before || len(c.listings(ctx, pool, others...)) == 0) {
		c.explainNoPlan(ctx, pool, len(c.Problems) > before)
	}
	c.checkMinValues(pool, listings)
	c.warnOfSettings(ctx, pool, listings)
}

func (c checker) hasErrorAt(doc manifest.Document, path string) bool {
	at := doc.Problem(manifest.Error, path, "", "")
	return slices.ContainsFunc(c.Problems, func(p manifest.Problem) bool {
		return p.File == at.File && p.Object == at.Object && p.Severity == manifest.Error && strings.HasPrefix(p.Field, path)
	})
}

func (c checker) checkClassRef(pool Pool) {
	const path = templateSpec + ".nodeClassRef"
	switch ref := pool.Spec.Template.Spec.NodeClassRef; {
	case !kube.IsOurs(ref):
		c.fail(pool.Source, path, "it does not refer to an "+v1alpha2.Kind+", so this controller ignores the NodePool", fmt.Sprintf("set group: %s and kind: %s", v1alpha2.Group, v1alpha2.Kind))
	case len(c.classNames) > 0 && !slices.Contains(c.classNames, ref.Name):
		c.fail(pool.Source, path+".name", fmt.Sprintf("the input has no UpCloudNodeClass named %q", ref.Name), spelling.DidYouMean(ref.Name, c.classNames, "pass its manifest too, or correct the name"))
	}
}

// checkKeys adds core's own checks, which core runs only after the NodePool is stored.
func (c checker) checkKeys(ctx context.Context, pool Pool) {
	for i, r := range pool.Spec.Template.Spec.Requirements {
		if !c.checkSpelling(pool.Source, requirementPath(i, "key"), r.Key) || c.hasErrorAt(pool.Source, strings.TrimSuffix(requirementPath(i, ""), ".")) {
			continue
		}
		if err := karpv1.ValidateRequirement(ctx, r); err != nil {
			c.fail(pool.Source, requirementPath(i, "values"), err.Error(), "correct the key or its values")
		}
	}
	rest := pool.DeepCopy()
	rest.Spec.Template.Spec.Requirements = nil
	// Core would repeat what the CRD's rules have reported.
	if c.hasErrorAt(pool.Source, templateLabels) {
		rest.Spec.Template.Labels = nil
	}
	if c.hasErrorAt(pool.Source, templateSpec+".taints") {
		rest.Spec.Template.Spec.Taints = nil
	}
	if c.hasErrorAt(pool.Source, templateSpec+".startupTaints") {
		rest.Spec.Template.Spec.StartupTaints = nil
	}
	for _, key := range slices.Sorted(maps.Keys(rest.Spec.Template.Labels)) {
		if !c.checkSpelling(pool.Source, templateLabels+"."+key, key) {
			delete(rest.Spec.Template.Labels, key)
		}
	}
	rest.Name = "checked-elsewhere"
	for _, err := range multierr.Errors(rest.RuntimeValidate(ctx)) {
		c.fail(pool.Source, "spec.template", err.Error(), "correct that label or taint")
	}
}

// checkSpelling catches a key that core would treat as a custom label, which every plan matches.
func (c checker) checkSpelling(doc manifest.Document, path, key string) (ok bool) {
	known := karpv1.WellKnownLabels.UnsortedList()
	_, isAlias := karpv1.NormalizedLabels[key]
	best, edits := spelling.Nearest(key, known)
	switch {
	case isAlias || slices.Contains(known, key):
	case karpv1.IsRestrictedLabel(key) != nil:
		c.fail(doc, path, fmt.Sprintf("%q is restricted, or is not a Karpenter label", key), spelling.DidYouMean(key, known, "use a domain of your own"))
		return false
	case strings.HasPrefix(key, "karpenter."):
		c.fail(doc, path, fmt.Sprintf("%q is another provider's label, which selects nothing here", key), nodepool.OwnLabelFor(key))
		return false
	case edits <= 2:
		c.fail(doc, path, fmt.Sprintf("%q would be a custom label, which selects nothing", key), "did you mean "+best+"?")
		return false
	}
	return true
}

// listings returns the plans that the NodePool would be offered with these requirements in place of its own.
func (c checker) listings(ctx context.Context, pool Pool, requirements ...requirement) []simulation.Listing {
	trial := pool.DeepCopy()
	trial.Spec.Template.Spec.Requirements = requirements
	listings, _ := c.simulator.Listings(ctx, Pool{NodePool: trial}.InZoneOf(c.prices)) // The catalog has been read.
	return listings
}

func namesPlans(r requirement) bool { return r.Key == corev1.LabelInstanceTypeStable }

func valuesOf(listings []simulation.Listing, key string) []string {
	values := sets.New[string]()
	for _, listing := range listings {
		values.Insert(listing.Labels[key])
	}
	return sets.List(values.Delete(""))
}

func (c checker) checkMinValues(pool Pool, listings []simulation.Listing) {
	for i, r := range pool.Spec.Template.Spec.Requirements {
		count := len(valuesOf(listings, r.Key))
		report := c.fail
		if r.MinValues != nil && 0 < count && count < *r.MinValues {
			if c.prices.Sample && (namesPlans(r) || slices.Contains(sampled, r.Key)) {
				report = c.warn
			}
			report(pool.Source, requirementPath(i, "minValues"), fmt.Sprintf("the NodePool's plans have only %d values of this label", count), "lower it")
		}
	}
}

func (c checker) checkPlanNames(pool Pool, noneLeft bool) {
	var names []string
	for _, p := range c.prices.Snapshot().PriceList.Value.Plans {
		names = append(names, p.Name)
	}
	for i, r := range pool.Spec.Template.Spec.Requirements {
		for j, name := range r.Values {
			if !namesPlans(r) || slices.Contains(names, name) {
				continue
			}
			path := fmt.Sprintf("%s[%d]", requirementPath(i, "values"), j)
			fix := spelling.DidYouMean(name, names, "use a name from `karpenter-upcloud plans`")
			switch {
			case c.prices.Sample:
				c.warn(pool.Source, path, fmt.Sprintf("the built-in sample has no plan %q, but UpCloud may have it", name), fix)
			case noneLeft:
				c.fail(pool.Source, path, fmt.Sprintf("there is no plan %q", name), fix)
			default:
				c.warn(pool.Source, path, fmt.Sprintf("there is no plan %q", name), fix)
			}
		}
	}
}

// explainNoPlan reports the first requirement that no plan meets. If there is none, it reports their combination.
func (c checker) explainNoPlan(ctx context.Context, pool Pool, skipPlanNames bool) {
	all := slices.Concat(c.listings(ctx, pool), c.listings(ctx, pool, requirement{Key: v1alpha2.LabelGPUCount, Operator: corev1.NodeSelectorOpExists}))
	for i, r := range pool.Spec.Template.Spec.Requirements {
		if skipPlanNames && namesPlans(r) || len(c.listings(ctx, pool, r)) > 0 {
			continue
		}
		offered := valuesOf(all, r.Key)
		report := c.fail
		if c.prices.Sample && slices.Contains(sampled, r.Key) {
			report = c.warn
		}
		fix := "the plans have " + strings.Join(offered[:min(len(offered), 12)], ", ")
		if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0 {
			fix = spelling.DidYouMean(r.Values[0], offered, fix)
		}
		report(pool.Source, requirementPath(i, "values"), "no plan that the UpCloudNodeClass offers meets this requirement", fix)
		return
	}
	c.fail(pool.Source, templateSpec+".requirements", "no plan meets all the requirements and labels together", "relax one; `karpenter-upcloud plans` lists the plans")
}

// sampled lists the labels for which the built-in sample has only some values.
var sampled = []string{v1alpha2.LabelCPU, v1alpha2.LabelMemory, v1alpha2.LabelStorageSize, v1alpha2.LabelGPUCount, v1alpha2.LabelGPUModel}
