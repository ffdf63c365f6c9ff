package validate

import (
	"context"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

func (c checker) checkClass(ctx context.Context, class Class) {
	spec, problems := nodeclass.ParseAll(class.Spec)
	for _, problem := range problems {
		c.report(manifest.Error, class.Source, "spec", problem)
	}
	report := c.resolve(ctx, spec)
	if report.Plans != nil {
		c.report(manifest.Error, class.Source, "spec.planFilter", report.Plans.Problem)
	}
	for _, warning := range report.Warnings {
		c.report(manifest.Warning, class.Source, "spec", warning.Problem)
	}
	for _, warning := range slices.Concat(nodeclass.IgnoredFields(class.Spec), nodepool.ClassWarnings(class.UpCloudNodeClass)) {
		c.report(manifest.Warning, class.Source, "spec", warning)
	}
}

func (c checker) resolve(ctx context.Context, spec domain.Spec) readiness.Report {
	if !c.prices.OfCluster {
		spec.Zone = ""
	}
	spec.Template = prices.Template.ID
	return c.prices.Classes.Resolve(ctx, spec, domain.Resolved{})
}
