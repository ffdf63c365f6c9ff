package validate

import (
	"context"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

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
