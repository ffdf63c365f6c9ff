package validate

import (
	"context"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/classes"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/market"
)

func (c checker) checkClass(ctx context.Context, class Class) {
	spec, problems := nodeclass.ParseAll(class.Spec)
	for _, text := range problems {
		path, message, fix := advice(text, "spec")
		c.fail(class.Source, path, message, fix)
	}
	if !c.market.OfCluster {
		spec.Zone = ""
	}
	spec.Template = market.Template.ID
	report := c.market.Classes.Resolve(ctx, spec, classes.Resolved{})
	if report.Plans != nil {
		path, message, fix := advice(report.Plans.Message, "spec.planFilter")
		c.fail(class.Source, path, message, fix)
	}
	for _, text := range slices.Concat(report.Warnings, nodeclass.Ignored(class.Spec)) {
		path, message, fix := advice(text, "spec")
		c.warn(class.Source, path, message, fix)
	}
}
