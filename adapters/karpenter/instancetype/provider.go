// Package instancetype turns UpCloud's plans into core's instance types, from memory.
package instancetype

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// Overlay applies a NodePool's NodeOverlays to an instance type.
type Overlay func(pool string, instanceType *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error)

// NoOverlay applies while the NodeOverlay gate is off.
func NoOverlay(_ string, it *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error) {
	return it, nil
}

// Provider builds and caches the instance types of each NodePool. It is safe for concurrent use.
type Provider struct {
	client  client.Reader
	catalog *catalog.Catalog
	ledger  *spending.Ledger
	breaker *spending.CircuitBreaker
	overlay Overlay

	mu       sync.Mutex
	snapshot *catalog.Snapshot
	byPool   map[types.UID]cachedSet
}

// setKey is everything that a NodePool's Set depends on, besides the catalog.
type setKey struct {
	class          types.UID
	classVersion   string
	poolGeneration int64
}

type cachedSet struct {
	key setKey
	set *Set
}

func NewProvider(
	cached client.Reader, known *catalog.Catalog, ledger *spending.Ledger, breaker *spending.CircuitBreaker, overlay Overlay,
) *Provider {
	return &Provider{client: cached, catalog: known, ledger: ledger, breaker: breaker, overlay: overlay}
}

// List returns a NodePool's instance types. A plan that is sold out or over quota is unavailable.
// So is any other plan that one of the NodePool's nodes uses: core replaces a node whose plan is missing.
func (p *Provider) List(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	set, err := p.ForNodePool(ctx, pool)
	if err != nil {
		return nil, err
	}
	retired, err := p.retired(ctx, pool, set)
	if err != nil {
		return nil, err
	}
	return append(set.instanceTypes(p.AvailabilityIn(ctx, pool, set)), retired...), nil
}

// NodeClass returns an empty NodeClass, which is not Ready, in place of one that does not exist.
func (p *Provider) NodeClass(ctx context.Context, ref *karpv1.NodeClassReference) (*v1alpha2.UpCloudNodeClass, error) {
	class := &v1alpha2.UpCloudNodeClass{}
	if err := p.client.Get(ctx, client.ObjectKey{Name: ref.Name}, class); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading UpCloudNodeClass %s: %w", ref.Name, err)
	}
	return class, nil
}

// ForNodePool returns the NodePool's Set.
func (p *Provider) ForNodePool(ctx context.Context, pool *karpv1.NodePool) (*Set, error) {
	class, err := p.NodeClass(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	return p.cachedSet(class, pool)
}

// Resolved is a NodeClaim's NodeClass, NodePool and instance types, as they were at one moment.
type Resolved struct {
	Class *v1alpha2.UpCloudNodeClass
	// Pool is nil for a NodeClaim that has no NodePool.
	Pool    *karpv1.NodePool
	Set     *Set
	overlay Overlay
}

// WithOverlays applies the NodePool's NodeOverlays.
func (r Resolved) WithOverlays(it *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error) {
	if r.Pool == nil {
		return it, nil
	}
	return r.overlay(r.Pool.Name, it)
}

// ForNodeClaim returns what a NodeClaim refers to.
func (p *Provider) ForNodeClaim(ctx context.Context, claim *karpv1.NodeClaim) (Resolved, error) {
	class, err := p.NodeClass(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return Resolved{}, err
	}
	if name := claim.Labels[karpv1.NodePoolLabelKey]; name != "" {
		pool := &karpv1.NodePool{}
		switch err := p.client.Get(ctx, client.ObjectKey{Name: name}, pool); {
		case err == nil:
			set, err := p.cachedSet(class, pool)
			return Resolved{Class: class, Pool: pool, Set: set, overlay: p.overlay}, err
		case !apierrors.IsNotFound(err):
			return Resolved{}, fmt.Errorf("reading NodePool %s: %w", name, err)
		}
	}
	set, err := newStandaloneSet(p.catalog.Snapshot(), class, claim)
	return Resolved{Class: class, Set: set}, err
}

func (p *Provider) cachedSet(class *v1alpha2.UpCloudNodeClass, pool *karpv1.NodePool) (*Set, error) {
	snapshot := p.catalog.Snapshot()
	key := setKey{class.UID, class.ResourceVersion, pool.Generation}

	p.mu.Lock()
	defer p.mu.Unlock()
	// Emptying the cache for each snapshot also drops the sets of deleted NodePools.
	if p.snapshot != snapshot {
		p.snapshot = snapshot
		p.byPool = map[types.UID]cachedSet{}
	}
	if cached, ok := p.byPool[pool.UID]; ok && cached.key == key {
		return cached.set, nil
	}
	set, err := NewSet(snapshot, class, pool)
	if err == nil {
		p.byPool[pool.UID] = cachedSet{key, set}
	}
	return set, err
}

// QuotaOf is what a NodeClaim's server uses.
func (p *Provider) QuotaOf(ctx context.Context, claim *karpv1.NodeClaim) (quota.Amounts, error) {
	resolved, err := p.ForNodeClaim(ctx, claim)
	if err != nil {
		return nil, err
	}
	return resolved.Set.Offer(kube.PlanOf(claim.Labels)).Need, nil
}
