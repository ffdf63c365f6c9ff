// Package validate finds errors and risky settings in NodePools, NodeClasses and Helm values, without a cluster.
package validate

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// Report is the outcome of a validation.
type Report struct {
	// Checked counts the NodePools, NodeClasses and Helm values files.
	Checked  int                `json:"checked"`
	Problems []manifest.Problem `json:"problems"`
}

// checker runs the checks that the API server cannot do.
type checker struct {
	*Objects

	prices    *prices.Source
	simulator *simulation.Cluster
}

// Check returns every problem, in the order of files and lines.
func Check(ctx context.Context, set *manifest.Set, source *prices.Source) Report {
	c := checkObjects(ctx, set.Documents, source)
	checked := len(c.Pools) + len(c.classNames)
	for _, doc := range set.Documents {
		if isValues(doc) {
			checked++
			c.checkValues(ctx, doc)
		} else {
			c.checkHasKind(doc)
		}
	}
	problems := slices.Concat(set.Problems, c.Problems)
	slices.SortFunc(problems, func(a, b manifest.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	return Report{Checked: checked, Problems: append([]manifest.Problem{}, slices.Compact(problems)...)}
}

func checkObjects(ctx context.Context, documents []manifest.Document, source *prices.Source) checker {
	c := checker{Objects: load(ctx, documents, true), prices: source}
	c.simulator, _ = c.Simulate(ctx, source) // Only Nodes and DaemonSets can fail to load.
	for _, class := range c.Classes {
		c.checkName(class.Source)
		c.checkClass(ctx, class)
	}
	for _, pool := range c.Pools {
		c.checkName(pool.Source)
		before := len(c.Problems)
		c.checkLimitSizes(pool)
		c.checkPool(ctx, pool)
		c.checkEffects(ctx, pool, c.Problems[before:])
	}
	return c
}

func (c checker) checkName(doc manifest.Document) {
	if len(doc.GetName()) > validation.LabelValueMaxLength {
		c.fail(doc, "metadata.name", "the name becomes a label of each node, and is over 63 characters", "shorten it")
	}
}

// report adds problems that the controller's own checks found. One that names no field is placed at defaultField.
func (c checker) report(severity manifest.Severity, doc manifest.Document, defaultField string, problems ...advice.Problem) {
	for _, p := range problems {
		c.Problems = append(c.Problems, doc.Problem(severity, cmp.Or(p.Field, defaultField), p.Cause, cmp.Or(p.Fix, "correct it")))
	}
}

func (c checker) checkClass(ctx context.Context, class Class) {
	spec, problems := nodeclass.ParseAll(class.Spec)
	c.report(manifest.Error, class.Source, "spec", problems...)
	report := c.resolve(ctx, spec)
	if report.Plans != nil {
		c.report(manifest.Error, class.Source, "spec.planFilter", report.Plans.Problem)
	}
	for _, warning := range report.Warnings {
		c.report(manifest.Warning, class.Source, "spec", warning.Problem)
	}
	c.report(manifest.Warning, class.Source, "spec", nodeclass.IgnoredFields(class.Spec)...)
	c.report(manifest.Warning, class.Source, "spec", nodepool.ClassWarnings(class.UpCloudNodeClass)...)
}

func (c checker) resolve(ctx context.Context, spec domain.Spec) readiness.Report {
	if !c.prices.OfCluster {
		spec.Zone = ""
	}
	spec.Template = prices.Template.ID
	return c.prices.Classes.Resolve(ctx, spec, domain.Resolved{})
}
