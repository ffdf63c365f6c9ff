package provisioning

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// pool is a NodePool as one batch finds it.
type pool struct {
	*karpv1.NodePool

	template *corescheduling.NodeClaimTemplate
	// instanceTypes is what the NodePool allows and is available.
	instanceTypes []*instanceType
	byName        map[string]*instanceType
	daemons       core.DaemonSetPods
	currency      string
	packsForPrice bool
	// load is zero if the rules for a load that changes do not apply.
	load poolload.Load
	// cheapestFor remembers the answers of ownPrice.
	cheapestFor map[string]*instanceType
	// spendLimits is empty for replacements, which are checked later.
	spendLimits spend.Levels
}

// instanceType is an instance type in one NodePool.
type instanceType struct {
	*cloudprovider.InstanceType

	// price ranks the instance type, and a NodeOverlay can change it.
	price   pricing.Rate
	usage   packing.Usage
	daemons core.DaemonSetPods
	// overhead is what the DaemonSets request.
	overhead corev1.ResourceList
}

// holds reports whether the requests fit beside the DaemonSets.
func (it *instanceType) holds(requests corev1.ResourceList) bool {
	return resources.Fits(resources.Merge(it.overhead, requests), it.Allocatable())
}

// poolsOf returns the NodePools of the NodeClaims, by name.
func (p Planner) poolsOf(ctx context.Context, claims []*corescheduling.NodeClaim) (map[string]*pool, error) {
	return p.poolsNamed(ctx, lo.Map(claims, func(claim *corescheduling.NodeClaim, _ int) string { return claim.NodePoolName }))
}

func (p Planner) poolsNamed(ctx context.Context, names []string) (map[string]*pool, error) {
	pools := map[string]*pool{}
	if len(names) == 0 {
		return pools, nil
	}
	daemons, err := p.stack.DaemonSetPods(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range lo.Uniq(names) {
		pools[name], err = p.newPool(ctx, name, daemons)
		if err != nil {
			return nil, fmt.Errorf("reading NodePool %s: %w", name, err)
		}
	}
	return pools, nil
}

func (p Planner) newPool(ctx context.Context, name string, daemons core.DaemonSetPods) (*pool, error) {
	nodePool := &karpv1.NodePool{}
	if err := p.stack.Client.Get(ctx, client.ObjectKey{Name: name}, nodePool); err != nil {
		return nil, err
	}
	set, err := p.instanceTypes.ForNodePool(ctx, nodePool)
	if err != nil {
		return nil, err
	}
	listed, err := p.stack.CloudProvider.GetInstanceTypes(ctx, nodePool)
	if err != nil {
		return nil, err
	}
	template := corescheduling.NewNodeClaimTemplate(nodePool)
	result := &pool{NodePool: nodePool, template: template, byName: map[string]*instanceType{}, daemons: daemons.OfTemplate(template), currency: set.Inputs.Prices.Currency}
	result.cheapestFor = map[string]*instanceType{}
	result.packsForPrice = nodepool.SettingsOf(nodePool).PackForPrice
	result.load, _ = p.loads.Of(ctx, nodePool)
	result.spendLimits = p.instanceTypes.AvailabilityIn(ctx, nodePool, set).SpendLimits
	for _, it := range listed {
		entry := set.Entry(it.Name)
		if entry == nil || !it.Offerings[0].Available || it.Requirements.Intersects(template.Requirements) != nil {
			continue
		}
		own := result.daemons.OfInstanceType(it)
		result.byName[it.Name] = &instanceType{
			InstanceType: it, price: pricing.FromPerHour(it.Offerings[0].Price),
			usage: entry.Usage(nodePool, it.Capacity), daemons: own, overhead: own.Requests(),
		}
		result.instanceTypes = append(result.instanceTypes, result.byName[it.Name])
	}
	slices.SortStableFunc(result.instanceTypes, func(a, b *instanceType) int { return cmp.Compare(a.price, b.price) })
	return result, nil
}

// headroomOf takes the nodes that count against the NodePools' limits.
func (p Planner) headroomOf(ctx context.Context, pools map[string]*pool, nodes state.StateNodes) (headroom packing.Headroom) {
	var spendLimits spend.Levels
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		used := corev1.ResourceList{}
		for _, node := range nodes {
			if len(pools[name].Spec.Limits) > 0 && node.Labels()[karpv1.NodePoolLabelKey] == name {
				used = resources.MergeInto(used, node.Capacity())
			}
		}
		headroom = append(headroom, instancetype.PoolHeadroom(pools[name].NodePool, used)...)
		spendLimits = append(spendLimits, pools[name].spendLimits...)
	}
	return slices.Concat(headroom, packing.SpendHeadroom(spendLimits), p.instanceTypes.AccountHeadroom(ctx, p.stack.NodeCount()))
}

// mayRepack is false if core has allocated devices for the NodeClaim, or has relaxed its minValues.
func (p *pool) mayRepack(claim *corescheduling.NodeClaim) bool {
	isRelaxed := claim.Annotations[karpv1.NodeClaimMinValuesRelaxedAnnotationKey] == "true"
	return p.packsForPrice && !isRelaxed && !slices.ContainsFunc(claim.Pods, podutils.HasDRARequirements) && len(p.optionsOf(claim)) > 0
}

// optionsOf returns the instance types that core allows for its NodeClaim, cheapest first.
func (p *pool) optionsOf(claim *corescheduling.NodeClaim) []*instanceType {
	names := sets.New[string]()
	for _, it := range claim.InstanceTypeOptions {
		names.Insert(it.Name)
	}
	return slices.DeleteFunc(slices.Clone(p.instanceTypes), func(it *instanceType) bool { return !names.Has(it.Name) })
}

func coreInstanceTypes(instanceTypes []*instanceType) cloudprovider.InstanceTypes {
	return lo.Map(instanceTypes, func(it *instanceType, _ int) *cloudprovider.InstanceType { return it.InstanceType })
}

// HasRoomForDaemonSet reports whether new nodes of the NodePool would be planned with room for a DaemonSet's pod,
// and whether each of the other pods would then still get one.
func (p Planner) HasRoomForDaemonSet(ctx context.Context, poolName string, daemon *corev1.Pod, others []*corev1.Pod) (bool, error) {
	daemons, err := p.stack.DaemonSetPods(ctx)
	if err != nil {
		return false, err
	}
	pool, err := p.newPool(ctx, poolName, daemons)
	if err != nil {
		return false, err
	}
	// Core's state learns of a DaemonSet's new size within a minute.
	isCounted := slices.ContainsFunc(pool.daemons, func(known core.DaemonSetPod) bool {
		return known.DaemonSet == metav1.GetControllerOfNoCopy(daemon).UID && resources.Fits(resources.RequestsForPods(daemon), resources.RequestsForPods(known.Pod))
	})
	hasNoPlan := func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(pool.instanceTypes, func(it *instanceType) bool {
			return !it.daemons.UsePortOf(pod) && it.holds(resources.RequestsForPods(pod))
		})
	}
	return isCounted && !hasNoPlan(&corev1.Pod{}) && !slices.ContainsFunc(others, hasNoPlan), nil
}
