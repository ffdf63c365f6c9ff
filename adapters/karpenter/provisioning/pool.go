package provisioning

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/daemonsets"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// pool is a NodePool as one batch finds it.
type pool struct {
	*karpv1.NodePool

	template *corescheduling.NodeClaimTemplate
	// instanceTypes is what the NodePool allows and is available.
	instanceTypes []*instanceType
	byName        map[string]*instanceType
	daemons       daemonsets.Pods
	currency      string
	// spendRoom is empty for replacements, which are checked later.
	spendRoom spend.Levels
}

// instanceType is an instance type in one NodePool.
type instanceType struct {
	*cloudprovider.InstanceType

	pool string
	// price ranks the instance type, and a NodeOverlay can change it. billed is UpCloud's price.
	price, billed pricing.Rate
	quota         quota.Amounts
	daemons       daemonsets.Pods
	// overhead is what the DaemonSets request.
	overhead corev1.ResourceList
}

// poolsOf returns the NodePools of the NodeClaims, by name.
func (p Planner) poolsOf(ctx context.Context, claims []*corescheduling.NodeClaim) (map[string]*pool, error) {
	daemons, err := daemonsets.List(ctx, p.Client, p.Cluster)
	if err != nil {
		return nil, err
	}
	pools := map[string]*pool{}
	for _, claim := range claims {
		if pools[claim.NodePoolName] != nil {
			continue
		}
		pools[claim.NodePoolName], err = p.newPool(ctx, claim.NodePoolName, daemons)
		if err != nil {
			return nil, fmt.Errorf("reading NodePool %s: %w", claim.NodePoolName, err)
		}
	}
	return pools, nil
}

func (p Planner) newPool(ctx context.Context, name string, daemons daemonsets.Pods) (*pool, error) {
	nodePool := &karpv1.NodePool{}
	if err := p.Client.Get(ctx, client.ObjectKey{Name: name}, nodePool); err != nil {
		return nil, err
	}
	set, err := p.InstanceTypes.ForNodePool(ctx, nodePool)
	if err != nil {
		return nil, err
	}
	listed, err := p.CloudProvider.GetInstanceTypes(ctx, nodePool)
	if err != nil {
		return nil, err
	}
	template := corescheduling.NewNodeClaimTemplate(nodePool)
	result := &pool{NodePool: nodePool, template: template, byName: map[string]*instanceType{}, daemons: daemons.OfTemplate(template), currency: set.Inputs.Prices.Currency}
	result.spendRoom = p.InstanceTypes.AvailabilityIn(ctx, nodePool, set).SpendLimits
	for _, it := range listed {
		entry := set.Entry(it.Name)
		if entry == nil || !it.Offerings[0].Available || it.Requirements.Intersects(template.Requirements) != nil {
			continue
		}
		own := result.daemons.OfInstanceType(it)
		result.byName[it.Name] = &instanceType{
			InstanceType: it, pool: name, price: pricing.FromPerHour(it.Offerings[0].Price), billed: entry.Quote.Total(),
			quota: entry.Need, daemons: own, overhead: own.Requests(),
		}
		result.instanceTypes = append(result.instanceTypes, result.byName[it.Name])
	}
	slices.SortStableFunc(result.instanceTypes, func(a, b *instanceType) int { return cmp.Compare(a.price, b.price) })
	return result, nil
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
	core := make(cloudprovider.InstanceTypes, len(instanceTypes))
	for i, it := range instanceTypes {
		core[i] = it.InstanceType
	}
	return core
}
