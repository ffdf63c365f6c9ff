package cloudprovider

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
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
		Claim: nodeclaim.Identity(s.Claim), Offers: offers, NodeLabels: s.nodeLabels, Taints: s.taints(), Replaces: nodeclaim.Replaces(s.Claim),
		Class: s.Set.Class, Target: s.Set.DriftTarget(), ControlPlane: s.Set.Snapshot.ControlPlane.Value, Currency: s.Set.Inputs.Prices.Currency,
	}, err
}

// preferredPlan applies only if core has not chosen the plans, which it does for every NodeClaim but a static NodePool's.
func (s LaunchSpec) preferredPlan(requirements scheduling.Requirements) string {
	if namesPlans(requirements) && !s.isStatic() {
		return ""
	}
	return s.Set.Inputs.Class.PreferredPlan
}

func (s LaunchSpec) isStatic() bool { return s.Pool != nil && s.Pool.Spec.Replicas != nil }

// repairs says whose allowance under a spend limit the launch may use.
func (s LaunchSpec) repairs() spend.Repairs {
	switch {
	case s.isStatic():
		return spend.RepairsOwnPool
	case s.Claim.Annotations[v1alpha2.AnnotationRepair] == "true":
		return spend.RepairsAnyPool
	}
	return spend.NoRepairs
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

// Launched is what core copies to the NodeClaim. Until the Node registers, core plans
// with these labels and resources, and launches another node if any is missing.
func (s LaunchSpec) Launched(result launch.Result, launched offer.Offer) (*karpv1.NodeClaim, error) {
	it, err := s.WithOverlays(instancetype.New(launched, s.Set.Zone()))
	if err != nil {
		return nil, err
	}
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:        s.Claim.Name,
			Labels:      s.nodeLabels(launched.Plan),
			Annotations: Annotations(result.Server, result.RootDisk, launched, result.Attempt.Hash),
		},
		Status: karpv1.NodeClaimStatus{
			ProviderID:  result.Server.ID.ProviderID(),
			ImageID:     string(result.Attempt.Template),
			Capacity:    it.Capacity.DeepCopy(),
			Allocatable: it.Allocatable().DeepCopy(),
		},
	}
	claim.Annotations[v1alpha2.AnnotationRebalanceable] = "true"
	populated := lifecycle.PopulateNodeClaimDetails(s.Claim.DeepCopy(), claim)
	if hashes, isCurrent := FieldHashes(s.Resolved, populated); isCurrent {
		claim.Annotations[v1alpha2.AnnotationFieldHashes] = hashes
	}
	return claim, nil
}

// Annotations is what a NodeClaim stores about its server.
func Annotations(s server.Server, root server.Disk, launched offer.Offer, hash string) map[string]string {
	annotations := map[string]string{
		v1alpha2.AnnotationCentsPerHour: launched.Quote.Total().Cents(),
		v1alpha2.AnnotationRootDisk:     string(root.ID),
		v1alpha2.AnnotationRootDiskSize: strconv.Itoa(root.SizeGB),
		v1alpha2.AnnotationServerLabels: nodeclaim.EncodeServerLabels(s.Labels.Custom()),
		v1alpha2.AnnotationHash:         hash,
		v1alpha2.AnnotationHashVersion:  drift.HashVersion,
	}
	if !s.Created.IsZero() {
		annotations[v1alpha2.AnnotationPaidFrom] = s.Created.UTC().Format(time.RFC3339)
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations
}

// Simulate is a launch without the create request. It gives the NodeClaim, which must have a name, what a launch would.
func (s LaunchSpec) Simulate(availability offer.Availability) (offer.Offer, error) {
	offers, err := s.offers()
	if err != nil {
		return offer.Offer{}, err
	}
	first := slices.IndexFunc(offers, func(o offer.Offer) bool { return availability.Has(&o) })
	if first < 0 {
		return offer.Offer{}, fmt.Errorf("NodePool %s allows no plan that is available", s.Pool.Name)
	}
	chosen := offers[first]
	launched, err := s.Launched(launch.Result{Server: server.Server{ID: server.ID(s.Claim.Name)}}, chosen)
	if err != nil {
		return offer.Offer{}, err
	}
	lifecycle.PopulateNodeClaimDetails(s.Claim, launched)
	return chosen, nil
}
