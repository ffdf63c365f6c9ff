package provisioning

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
)

// batch is some of core's NodeClaims, taken apart into groups and shapes.
type batch struct {
	client      client.Client
	constraints constraints
	splitter    splitter

	groups []*group
	shapes []*shape
	claims []claimOfShapes

	groupsByKey map[string]*group
	shapesByKey map[shapeKey]*shape
}

// group is the NodeClaims of one NodePool that get the same labels whatever their instance type. Their pods can be mixed.
type group struct {
	*pool

	// template is that of the first NodeClaim.
	template corescheduling.NodeClaimTemplate
	// requirements is the NodePool's, with the group's labels.
	requirements scheduling.Requirements
}

// shape is units that can take each other's place.
type shape struct {
	index int
	group *group
	units []unit
	// requests counts volumes too.
	requests     corev1.ResourceList
	requirements scheduling.Requirements
	constrained  bool
	rank         packing.Rank
}

type shapeKey struct {
	group                               *group
	requests, requirements, constraints string
	rank                                packing.Rank
}

// claimOfShapes is one of core's NodeClaims, as core would launch it.
type claimOfShapes struct {
	group        *group
	instanceType *instanceType
	pods         []packing.Pods
}

func newBatch(kubeClient client.Client, c constraints, s splitter) *batch {
	return &batch{client: kubeClient, constraints: c, splitter: s, groupsByKey: map[string]*group{}, shapesByKey: map[shapeKey]*shape{}}
}

func (b *batch) add(ctx context.Context, claim *corescheduling.NodeClaim, p *pool) error {
	cheapest := p.optionsOf(claim)[0]
	g := b.groupOf(claim, p, cheapest)
	units, err := b.splitter.unitsOf(ctx, claim.Pods)
	if err != nil {
		return err
	}
	own := make([]scheduling.Requirements, len(units))
	for i, u := range units {
		own[i] = scheduling.NewRequirements()
		for _, pod := range u {
			own[i].Add(core.RequirementsOf(ctx, pod).Values()...)
		}
	}
	shared := b.sharedRequirements(claim, g, own)
	counts := map[int]int{}
	for i, u := range units {
		own[i].Add(shared...)
		s, err := b.shapeOf(ctx, u, g, own[i])
		if err != nil {
			return err
		}
		s.units = append(s.units, u)
		counts[s.index]++
	}
	added := claimOfShapes{group: g, instanceType: cheapest}
	for _, index := range slices.Sorted(maps.Keys(counts)) {
		added.pods = append(added.pods, packing.Pods{Shape: index, Count: counts[index]})
	}
	b.claims = append(b.claims, added)
	return nil
}

func (b *batch) groupOf(claim *corescheduling.NodeClaim, p *pool, sample *instanceType) *group {
	requirements := maps.Clone(p.template.Requirements)
	for key, requirement := range claim.Requirements {
		if !sample.Requirements.Has(key) {
			requirements[key] = requirement
		}
	}
	key := p.Name + describeRequirements(requirements)
	if b.groupsByKey[key] == nil {
		b.groupsByKey[key] = &group{pool: p, template: claim.NodeClaimTemplate, requirements: requirements}
		b.groups = append(b.groups, b.groupsByKey[key])
	}
	return b.groupsByKey[key]
}

// sharedRequirements returns what core required of the NodeClaim for a topology or a volume. It does not say for
// which pod, so all of them keep it. A requirement that every instance type meets, such as the only zone, is left out.
func (b *batch) sharedRequirements(claim *corescheduling.NodeClaim, g *group, own []scheduling.Requirements) (shared []*scheduling.Requirement) {
	explained := maps.Clone(g.requirements)
	for _, requirements := range own {
		explained.Add(requirements.Values()...)
	}
	for key, requirement := range claim.Requirements {
		only := scheduling.NewRequirements(requirement)
		isExplained := explained.Has(key) && describeRequirements(only) == describeRequirements(scheduling.NewRequirements(explained.Get(key)))
		if isExplained && !b.constraints.topologyKeys.Has(key) {
			continue
		}
		if slices.ContainsFunc(g.instanceTypes, func(it *instanceType) bool { return it.Requirements.Intersects(only) != nil }) {
			shared = append(shared, requirement)
		}
	}
	return shared
}

func (b *batch) shapeOf(ctx context.Context, u unit, g *group, requirements scheduling.Requirements) (*shape, error) {
	requests := resources.RequestsForPods(u...)
	var volumes scheduling.Volumes
	var constraints strings.Builder
	for _, pod := range u {
		own, err := scheduling.GetVolumes(ctx, b.client, pod)
		if err != nil {
			return nil, fmt.Errorf("reading the volumes of pod %s: %w", client.ObjectKeyFromObject(pod), err)
		}
		volumes = volumes.Union(own)
		constraints.WriteString(b.constraints.describe(pod))
	}
	for driver, names := range volumes {
		requests[volumesOf(driver)] = *resource.NewQuantity(int64(len(names)), resource.DecimalSI)
	}
	key := shapeKey{
		group: g, requests: describeResources(requests), requirements: describeRequirements(requirements), constraints: constraints.String(),
		rank: b.splitter.highestRankOf(u),
	}
	if b.shapesByKey[key] == nil {
		b.shapesByKey[key] = &shape{index: len(b.shapes), group: g, requests: requests, requirements: requirements, constrained: key.constraints != "", rank: key.rank}
		b.shapes = append(b.shapes, b.shapesByKey[key])
	}
	return b.shapesByKey[key], nil
}

func (s *shape) allows(it *instanceType) bool {
	return it.Requirements.Intersects(s.requirements) == nil && !slices.ContainsFunc(s.units[0], it.daemons.UsePortOf)
}

// describeRequirements is the same for equal requirements. Core's own text leaves out some values.
func describeRequirements(requirements scheduling.Requirements) string {
	var parts []string
	for _, r := range requirements.NodeSelectorRequirements() {
		parts = append(parts, fmt.Sprintf("%s %s %q", r.Key, r.Operator, slices.Sorted(slices.Values(r.Values))))
	}
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

func describeResources(list corev1.ResourceList) string {
	parts := make([]string, 0, len(list))
	for name, quantity := range list {
		parts = append(parts, string(name)+"="+strconv.FormatInt(instancetype.Amount(name, quantity), 10))
	}
	slices.Sort(parts)
	return strings.Join(parts, ",")
}
