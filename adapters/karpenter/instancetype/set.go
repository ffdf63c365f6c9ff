package instancetype

import (
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// Set is the instance types that one NodeClass offers to one NodePool. It never
// changes, because core caches values inside the instance types.
type Set struct {
	// Snapshot is the catalog from which the set was built.
	Snapshot *catalog.Snapshot
	Inputs   offer.Inputs
	// Entries is sorted by price.
	Entries []*Entry
	Class   domain.Version
	// IsSpotOnly is set if GPU plans are offered for no other reason than that spot is required.
	IsSpotOnly bool

	byName map[string]*Entry
	// greatestNeed is the most that any entry uses of each account limit.
	greatestNeed quota.Amounts
	lastRetired  atomic.Pointer[retiredPlans]
}

// Entry is one plan of a Set.
type Entry struct {
	offer.Offer

	// InstanceType has an available offering, whatever quota and capacity allow now.
	InstanceType *cloudprovider.InstanceType
	// Allowed is set if the NodePool's own requirements admit the plan.
	Allowed bool

	unavailable *cloudprovider.InstanceType
}

// NewSet builds the instance types of a NodePool.
func NewSet(known *catalog.Snapshot, class *v1alpha2.UpCloudNodeClass, pool *karpv1.NodePool) (*Set, error) {
	requirements := nodepool.Requirements(pool)
	explicit := explicitRequirements(requirements)
	if pool.Spec.Replicas != nil {
		// A static NodePool launches the NodeClass's plan.
		explicit.Plans = append(explicit.Plans, class.Spec.Plan)
	}
	return newSet(known, class, requirements, explicit)
}

// newStandaloneSet builds the instance types of a NodeClaim that has no NodePool.
func newStandaloneSet(known *catalog.Snapshot, class *v1alpha2.UpCloudNodeClass, claim *karpv1.NodeClaim) (*Set, error) {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	explicit := explicitRequirements(requirements)
	if _, requested := claim.Spec.Resources.Requests[GPU]; requested {
		explicit.GPU = true
	}
	return newSet(known, class, requirements, explicit)
}

func newSet(known *catalog.Snapshot, class *v1alpha2.UpCloudNodeClass, requirements scheduling.Requirements, explicit plan.Requirements) (*Set, error) {
	if err := known.MissingToOffer(); err != nil {
		return nil, err
	}
	// An invalid NodeClass is not Ready and launches nothing, but core still needs the instance types of its nodes.
	spec, _ := nodeclass.Parse(class.Spec)
	s := &Set{Snapshot: known, byName: map[string]*Entry{}, greatestNeed: quota.Amounts{}, Inputs: offer.Inputs{
		Class:            spec,
		Requirements:     explicit,
		Cluster:          known.Cluster.Value,
		Template:         nodeclass.Resolved(class.Status).Template,
		GPUTemplate:      nodeclass.Resolved(class.Status).GPUTemplate,
		Prices:           known.PriceList.Value.Prices,
		ObservedCapacity: nodeclass.ObservedCapacity(class.Status),
	}}
	s.Class = nodeclass.Version(class)
	s.IsSpotOnly = requiresSpot(requirements) && !namesGPUs(requirements) && !slices.Contains(spec.Filter.Families, plan.GPU)
	var offers []offer.Offer
	for _, p := range known.PriceList.Value.Plans {
		offers = append(offers, s.Inputs.Offer(p))
	}
	for _, o := range offer.LaunchOrder(offers, "") {
		if s.byName[o.Plan.Name] == nil {
			s.byName[o.Plan.Name] = &Entry{Offer: o, InstanceType: New(o, s.Zone())}
			s.Entries = append(s.Entries, s.byName[o.Plan.Name])
		}
	}
	s.addValueLabels(requirements)
	for _, entry := range s.Entries {
		entry.unavailable = Unavailable(entry.InstanceType)
		entry.Allowed = Allows(requirements, entry.InstanceType)
		for limit, need := range entry.Need {
			s.greatestNeed[limit] = max(s.greatestNeed[limit], need)
		}
	}
	return s, nil
}

// addValueLabels compares only the plans that the NodePool allows otherwise, so that one which excludes a family still has best plans.
func (s *Set) addValueLabels(requirements scheduling.Requirements) {
	var plans []offer.SizedPlan
	for _, entry := range s.Entries {
		if Allows(requirements, entry.InstanceType) {
			plans = append(plans, offer.SizedPlan{Name: entry.Plan.Name, Allocatable: Size(entry.InstanceType.Allocatable()), Price: entry.Price})
		}
	}
	best := offer.BestValue(plans)
	for _, entry := range s.Entries {
		value := v1alpha2.ValueOther
		if slices.Contains(best, entry.Plan.Name) {
			value = v1alpha2.ValueBest
		}
		entry.InstanceType.Requirements.Add(scheduling.NewRequirement(v1alpha2.LabelValueForMoney, corev1.NodeSelectorOpIn, value))
	}
}

// instanceTypes returns a new slice, because core sorts it in place.
func (s *Set) instanceTypes(availability offer.Availability) []*cloudprovider.InstanceType {
	// Most limits have enough free quota for any plan, and need not be checked for each.
	availability.Quota = slices.DeleteFunc(slices.Clone(availability.Quota), func(l quota.Level) bool { return s.greatestNeed[l.Limit] <= l.Free() })
	instanceTypes := make([]*cloudprovider.InstanceType, len(s.Entries))
	for i, entry := range s.Entries {
		instanceTypes[i] = entry.unavailable
		if availability.Has(&entry.Offer) {
			instanceTypes[i] = entry.InstanceType
		}
	}
	return instanceTypes
}

// Obstacle reports whether any allowed plan that matches is available. If none is, it says why the cheapest is not.
func (s *Set) Obstacle(availability offer.Availability, matches func(*Entry) bool) (obstacle offer.Obstacle, available bool) {
	for _, entry := range s.Entries {
		if !entry.Allowed || !matches(entry) {
			continue
		}
		if availability.Has(&entry.Offer) {
			return offer.Obstacle{}, true
		}
		if obstacle.Reason == "" {
			obstacle = availability.Obstacle(&entry.Offer)
		}
	}
	return obstacle, false
}

// Entry returns nil for a plan that is not in the set.
func (s *Set) Entry(name string) *Entry { return s.byName[name] }

// AnyPlan matches every entry.
func AnyPlan(*Entry) bool { return true }

// Zone is the cluster's zone.
func (s *Set) Zone() string { return s.Inputs.Cluster.Zone }

// DriftTarget is what a node of this set would be launched with.
func (s *Set) DriftTarget() drift.Target {
	return drift.Target{Class: s.Inputs.Class, Cluster: s.Inputs.Cluster, Template: s.Inputs.Template, GPUTemplate: s.Inputs.GPUTemplate, ClusterDNS: s.Snapshot.DNS.Value}
}

// Labels returns those of a node of this plan, with the NodeClass's own.
func (s *Set) Labels(p plan.Plan) map[string]string {
	labels := maps.Clone(s.Inputs.Class.Labels)
	maps.Copy(labels, kube.PlanLabels(p, s.Zone()))
	labels[v1alpha2.LabelValueForMoney] = v1alpha2.ValueOther
	if entry := s.byName[p.Name]; entry != nil {
		labels[v1alpha2.LabelValueForMoney] = entry.InstanceType.Requirements.Get(v1alpha2.LabelValueForMoney).Any()
	}
	return labels
}

// Offer describes any plan, also one that the set excludes. It uses the plan as given only if UpCloud no longer lists it.
func (s *Set) Offer(p plan.Plan) offer.Offer {
	if listed, found := s.Snapshot.PriceList.Value.Plan(p.Name); found {
		return s.Inputs.Offer(listed)
	}
	return s.Inputs.Offer(p)
}
