package karpenter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// GetInstanceTypes answers from memory. Besides the plans on offer it lists, as
// unavailable, every plan that one of the pool's claims runs on: core replaces
// a node whose plan is missing.
func (p *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	class, err := p.class(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	m, err := p.poolMenu(class, pool)
	if err != nil {
		return nil, err
	}
	var claims karpv1.NodeClaimList
	if err := p.config.Client.List(ctx, &claims, client.MatchingLabels{karpv1.NodePoolLabelKey: pool.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the pool's NodeClaims: %w", err)
	}
	// A fresh slice, because core sorts it in place.
	instanceTypes := slices.Clone(m.instanceTypes)
	retired := map[string]bool{}
	for i := range claims.Items {
		claim := &claims.Items[i]
		if name := claim.Labels[corev1.LabelInstanceTypeStable]; name != "" && m.offered[name] == nil && !retired[name] {
			retired[name] = true
			instanceTypes = append(instanceTypes, m.retired(claim))
		}
	}
	return instanceTypes, nil
}

// menu is what one class offers one pool. It never changes: core memoises on the instance types.
type menu struct {
	known *catalog.Snapshot
	terms offer.Terms
	// instanceTypes includes plans that are out of stock, as unavailable.
	instanceTypes []*cloudprovider.InstanceType
	offered       map[string]*offer.Offer
}

func newMenu(known *catalog.Snapshot, avoided []string, class *v1alpha2.UpCloudNodeClass, asks plan.Asks) (*menu, error) {
	if err := known.MissingToOffer(); err != nil {
		return nil, err
	}
	// A class that does not parse is not Ready and launches nothing, but its nodes still need describing.
	spec, _ := nodeclass.Parse(class.Spec)
	m := &menu{known: known, offered: map[string]*offer.Offer{}, terms: offer.Terms{
		Class:    spec,
		Asks:     asks,
		Cluster:  known.Cluster.Value,
		Template: nodeclass.Template(class.Status),
		Prices:   known.Market.Value.Prices,
		Lessons:  nodeclass.Lessons(class.Status),
	}}
	for _, p := range known.Market.Value.Plans {
		if o := m.terms.Offer(p); o.Excluded == "" && m.offered[p.Name] == nil {
			m.offered[p.Name] = &o
			m.instanceTypes = append(m.instanceTypes, instanceType(o, m.zone(), !slices.Contains(avoided, p.Name)))
		}
	}
	return m, nil
}

func (m *menu) zone() string { return m.terms.Cluster.Zone }

func (m *menu) target() drift.Target {
	return drift.Target{Class: m.terms.Class, Cluster: m.terms.Cluster, Template: m.terms.Template, ClusterDNS: m.known.DNS.Value}
}

// plan returns UpCloud's description of a plan or, if it has none any more, the one given.
func (m *menu) plan(fallback plan.Plan) plan.Plan {
	plans := m.known.Market.Value.Plans
	if i := slices.IndexFunc(plans, func(p plan.Plan) bool { return p.Name == fallback.Name }); i >= 0 {
		return plans[i]
	}
	return fallback
}

// retired describes a running claim's plan that is no longer on offer.
func (m *menu) retired(claim *karpv1.NodeClaim) *cloudprovider.InstanceType {
	o := m.terms.Offer(m.plan(planOfLabels(claim.Labels)))
	if o.Price == 0 {
		// Left at 0 it reads as free, and the node is merely never consolidated.
		o.Price, _ = pricing.ParseCents(claim.Annotations[v1alpha2.AnnotationCentsPerHour], 1)
	}
	return instanceType(o, m.zone(), false)
}

// menuKey is everything that a pool's menu depends on, besides the catalogue.
type menuKey struct {
	class          types.UID
	classVersion   string
	poolGeneration int64
	avoided        string
}

type cachedMenu struct {
	key  menuKey
	menu *menu
}

type menuCache struct {
	mu     sync.Mutex
	known  *catalog.Snapshot
	byPool map[types.UID]cachedMenu
}

func (p *CloudProvider) poolMenu(class *v1alpha2.UpCloudNodeClass, pool *karpv1.NodePool) (*menu, error) {
	known, avoided := p.config.Catalog.Snapshot(), p.config.Stock.Avoided()
	key := menuKey{class.UID, class.ResourceVersion, pool.Generation, strings.Join(avoided, ",")}

	cache := &p.menus
	cache.mu.Lock()
	defer cache.mu.Unlock()
	// Starting afresh with each snapshot also drops the menus of deleted pools.
	if cache.known != known {
		cache.known, cache.byPool = known, map[types.UID]cachedMenu{}
	}
	if cached, ok := cache.byPool[pool.UID]; ok && cached.key == key {
		return cached.menu, nil
	}
	asks := asksOf(poolRequirements(pool))
	if pool.Spec.Replicas != nil {
		asks.Plans = append(asks.Plans, class.Spec.Plan) // It is what a static pool launches.
	}
	m, err := newMenu(known, avoided, class, asks)
	if err == nil {
		cache.byPool[pool.UID] = cachedMenu{key, m}
	}
	return m, err
}
