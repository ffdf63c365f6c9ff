package readiness

import (
	"context"
	"fmt"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

func (r *Resolver) resolveTemplate(ctx context.Context, report *Report, known *catalog.Snapshot, spec nodeclass.Spec) *Problem {
	var choice cluster.Choice
	var failure *Problem
	var forGPUs cluster.Template
	switch lastGood := report.Resolved.Template; {
	case spec.Template != "":
		choice, failure = r.pinnedTemplate(ctx, report.Cluster, "spec.templateUUID", spec.Template, lastGood)
	case r.template != "":
		choice, failure = r.pinnedTemplate(ctx, report.Cluster, "UPCLOUD_TEMPLATE_UUID", r.template, lastGood)
	default:
		choice, failure = clusterTemplate(known, report.Resolved)
		forGPUs = gpuTemplate(known, report.Resolved.GPUTemplate)
	}
	if failure != nil {
		return failure
	}
	if choice.Warning.Cause != "" {
		report.warn(TemplateCheck, choice.Warning)
	}
	if fixed := choice.Template.Tier; fixed != "" && spec.Storage.Tier != "" && spec.Storage.Tier != fixed {
		report.warn(TemplateCheck, advice.Problem{
			Field: "spec.storage.tier",
			Cause: fmt.Sprintf("it has no effect, because every disk of the private template %s is %s", choice.Template.ID, fixed),
			Fix:   fmt.Sprintf("remove it, or make the template from a %s disk", spec.Storage.Tier),
		})
	}
	if forGPUs.ID == choice.Template.ID {
		forGPUs = cluster.Template{}
	}
	report.Resolved.Template = choice.Template
	report.Resolved.GPUTemplate = forGPUs
	return nil
}

func gpuTemplate(known *catalog.Snapshot, lastGood cluster.Template) cluster.Template {
	if !known.Templates.Known() {
		return lastGood
	}
	return known.Cluster.Value.WithLastGPUTemplate(lastGood).GPUTemplate(known.Templates.Value)
}

// clusterTemplate chooses the UKS template of the cluster's version.
func clusterTemplate(known *catalog.Snapshot, last nodeclass.Resolved) (cluster.Choice, *Problem) {
	if err := known.Templates.Missing("the templates"); err != nil && last.Template.ID == "" {
		return cluster.Choice{}, notDiscovered(err)
	}
	uks := known.Cluster.Value.WithLastGPUTemplate(last.GPUTemplate)
	choice, err := uks.Follow(known.Templates.Value, last.Template)
	if err != nil {
		return choice, newProblem("NoTemplate", advice.Of(err))
	}
	return choice, nil
}

// pinnedTemplate checks the template that a setting names.
func (r *Resolver) pinnedTemplate(ctx context.Context, uks cluster.Cluster, setting string, id cluster.TemplateID, lastGood cluster.Template) (cluster.Choice, *Problem) {
	fail := func(reason string, details advice.Problem) (cluster.Choice, *Problem) {
		details.Field = setting
		return cluster.Choice{}, newProblem(reason, details)
	}
	template, err := r.clusters.GetTemplate(ctx, id)
	switch {
	case err == nil:
	case isAboutTheResource(err):
		return fail("TemplateNotFound", advice.Problem{
			Cause: fmt.Sprintf("there is no template %s that this token can use (%v)", id, err),
			Fix:   "correct it, or remove it to follow the cluster's version",
		})
	case lastGood.ID == id:
		template = lastGood
	default:
		return fail(NotDiscovered, advice.Of(err))
	}
	choice, err := uks.Pin(template)
	if err != nil {
		return fail("TemplateUnusable", advice.Of(err))
	}
	return choice, nil
}
