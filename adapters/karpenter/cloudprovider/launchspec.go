package cloudprovider

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// LaunchSpec is one NodeClaim with everything that affects its launch.
type LaunchSpec struct {
	instancetype.Resolved

	Claim *karpv1.NodeClaim
}

// offers lists the plans that the NodeClaim allows and that fit, cheapest first. The launcher checks quota and capacity.
func (s LaunchSpec) offers() ([]offer.Offer, error) {
	requirements := s.requirements()
	var allowed []offer.Offer
	for _, entry := range s.Set.Entries {
		it, err := s.WithOverlays(entry.InstanceType)
		if err != nil {
			return nil, err
		}
		if !resources.Fits(s.Claim.Spec.Resources.Requests, it.Allocatable()) || !instancetype.Allows(requirements, it) {
			continue
		}
		o := entry.Offer
		if it.IsPricingOverlayApplied() {
			o.Price = pricing.FromPerHour(it.Offerings[0].Price)
		}
		allowed = append(allowed, o)
	}
	return offer.LaunchOrder(allowed, s.preferredPlan(requirements)), nil
}

// Request translates the NodeClaim. It leaves out the spend limits, and whether the NodeClass is ready.
func (s LaunchSpec) Request() (launch.Request, error) {
	offers, err := s.offers()
	return launch.Request{
		Claim: nodeclaim.Identity(s.Claim), Offers: offers, NodeLabels: s.nodeLabels, Taints: s.taints(), Replaces: purchase.Replaces(s.Claim),
		Class: s.Set.Class, Target: s.Set.DriftTarget(), ControlPlane: s.Set.Snapshot.ControlPlane.Value, Currency: s.Set.Inputs.Prices.Currency,
	}, err
}

// preferredPlan applies only if core has not chosen the plans, which it does for every NodeClaim but a static NodePool's.
func (s LaunchSpec) preferredPlan(requirements scheduling.Requirements) string {
	isStatic := s.Pool != nil && s.Pool.Spec.Replicas != nil
	if namesPlans(requirements) && !isStatic {
		return ""
	}
	return s.Set.Inputs.Class.PreferredPlan
}

func namesPlans(requirements scheduling.Requirements) bool {
	return len(instancetype.NamedValues(requirements, corev1.LabelInstanceTypeStable)) > 0
}

// requirements are the NodeClaim's, with one exception. If one of a replacement's plans is spot,
// consolidation marks the replacement as spot, though only GPU plans are. The
// NodeClaim's list of plans is already filtered by price and by its pods' needs, so
// the NodePool's own capacity types replace that mark.
func (s LaunchSpec) requirements() scheduling.Requirements {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(s.Claim.Spec.Requirements...)
	if s.Pool != nil && namesPlans(requirements) {
		requirements[karpv1.CapacityTypeLabelKey] = nodepool.Requirements(s.Pool).Get(karpv1.CapacityTypeLabelKey)
	}
	return requirements
}

// nodeLabels lets the NodeClaim's own labels win, as core does.
func (s LaunchSpec) nodeLabels(p plan.Plan) map[string]string {
	labels := s.Set.Labels(p)
	// Prices may have changed since an existing server was created, and core replaces a node that its NodePool does not allow.
	if values := instancetype.NamedValues(s.requirements(), v1alpha2.LabelValueForMoney); len(values) == 1 {
		labels[v1alpha2.LabelValueForMoney] = values[0]
	}
	maps.Copy(labels, s.Claim.Labels)
	return labels
}

// taints are on the Node from its registration, so that no pod is scheduled before core has seen it.
func (s LaunchSpec) taints() []domain.Taint {
	var taints []domain.Taint
	add := func(taint domain.Taint) {
		// The API server rejects a Node that has the same key and effect twice.
		if !slices.ContainsFunc(taints, taint.Matches) {
			taints = append(taints, taint)
		}
	}
	own := []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}
	if id := s.Claim.Labels[v1alpha2.ReservationKey]; id != "" {
		own = append(own, reservation.Taint(id))
	}
	for _, taint := range slices.Concat(own, s.Claim.Spec.Taints, s.Claim.Spec.StartupTaints) {
		add(domain.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	for _, taint := range s.Set.Inputs.Class.Taints {
		add(taint)
	}
	return taints
}
