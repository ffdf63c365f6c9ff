package karpenter

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// order lists the plans that the claim allows, that are in stock and that fit, cheapest first.
func (r *request) order() (launch.Order, error) {
	requirements, preferred := r.requirements(), r.menu.terms.Class.PreferredPlan
	// Core lists the plans for every claim but a static pool's.
	if len(named(requirements, corev1.LabelInstanceTypeStable)) > 0 && (r.pool == nil || r.pool.Spec.Replicas == nil) {
		preferred = ""
	}
	var allowed []offer.Offer
	for _, it := range r.menu.instanceTypes {
		it, err := r.overlaid(it)
		if err != nil {
			return launch.Order{}, err
		}
		if !it.Offerings[0].Available || !resources.Fits(r.claim.Spec.Resources.Requests, it.Allocatable()) ||
			!requirements.IsCompatible(it.Requirements, scheduling.AllowUndefinedWellKnownLabels) {
			continue
		}
		o := *r.menu.offered[it.Name]
		if it.IsPricingOverlayApplied() {
			o.Price = pricing.FromPerHour(it.Offerings[0].Price)
		}
		allowed = append(allowed, o)
	}
	return launch.Order{
		Offers:       offer.LaunchOrder(allowed, preferred),
		Target:       r.menu.target(),
		ControlPlane: r.menu.known.ControlPlane.Value,
		Labels:       r.nodeLabels,
		Taints:       r.taints(),
	}, nil
}

// requirements are the claim's, with one exception. Where a pool allows spot,
// consolidation marks every replacement as spot, though only GPU plans are. The
// claim's plan list is already filtered by price and by its pods' needs, so the
// pool's own capacity types stand in for that mark.
func (r *request) requirements() scheduling.Requirements {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(r.claim.Spec.Requirements...)
	if r.pool != nil && len(named(requirements, corev1.LabelInstanceTypeStable)) > 0 {
		requirements[karpv1.CapacityTypeLabelKey] = poolRequirements(r.pool).Get(karpv1.CapacityTypeLabelKey)
	}
	return requirements
}

func (r *request) overlaid(it *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error) {
	if r.overlay == nil {
		return it, nil
	}
	return r.overlay(r.pool.Name, it)
}

// nodeLabels lets the claim's own labels win, as core does.
func (r *request) nodeLabels(o offer.Offer) map[string]string {
	labels := maps.Clone(r.menu.terms.Class.Labels)
	maps.Copy(labels, planLabels(o.Plan, r.menu.zone()))
	maps.Copy(labels, r.claim.Labels)
	return labels
}

// taints are there from the Node's first moment, so that no pod slips on before core has seen it.
func (r *request) taints() []nodeclass.Taint {
	var taints []nodeclass.Taint
	add := func(taint nodeclass.Taint) {
		// The API server refuses a Node with the same key and effect twice.
		if !slices.ContainsFunc(taints, taint.Matches) {
			taints = append(taints, taint)
		}
	}
	for _, taint := range slices.Concat([]corev1.Taint{karpv1.UnregisteredNoExecuteTaint}, r.claim.Spec.Taints, r.claim.Spec.StartupTaints) {
		add(nodeclass.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	for _, taint := range r.menu.terms.Class.Taints {
		add(taint)
	}
	return taints
}
