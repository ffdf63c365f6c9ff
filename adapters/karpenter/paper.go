package karpenter

import (
	"context"
	"io"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Paper is the provider over objects in memory, with nothing behind it that could launch a server.
type Paper struct {
	provider *CloudProvider
	client   client.Client
}

type silence struct{}

func (silence) Publish(...events.Event) {}

// OnPaper takes pools, classes, DaemonSets and Namespaces, with no two of one kind and name. It takes every pool and class to be Ready.
func OnPaper(known *catalog.Catalog, objects ...client.Object) *Paper {
	SetGlobals()
	// The default converter parses all of Kubernetes' schemas, for server-side apply, which takes longer than a small estimate.
	builder := fake.NewClientBuilder().WithTypeConverters(managedfields.NewDeducedTypeConverter())
	for _, object := range objects {
		stored, _ := object.DeepCopyObject().(client.Object)
		stored.SetUID(types.UID(stored.GetName()))
		stored.SetResourceVersion("")
		stored.SetManagedFields(nil)
		stored.SetDeletionTimestamp(nil)
		if conditioned, ok := stored.(status.Object); ok {
			conditioned.SetConditions(nil)
			conditioned.StatusConditions().SetTrue(status.ConditionReady)
		}
		builder.WithObjects(stored)
	}
	kube := builder.Build()
	return &Paper{NewCloudProvider(Config{Client: kube, Recorder: silence{}, Catalog: known, Pauses: launch.NewPauses()}), kube}
}

// WithDefaultOptions gives a context what core's code expects to find in it.
func WithDefaultOptions(ctx context.Context) (context.Context, error) {
	parsed, flags := coreFlags(io.Discard)
	return options.ToContext(ctx, parsed), parsed.Parse(flags)
}

// Listing is one plan as a pool would launch it.
type Listing struct {
	offer.Offer

	Labels   map[string]string
	Obstacle offer.Obstacle
}

// Listings returns what the pool allows, cheapest first. The pool need not be one of the Paper's.
func (p *Paper) Listings(ctx context.Context, pool *karpv1.NodePool) (listings []Listing, _ error) {
	class, err := p.provider.class(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	m, err := newPoolMenu(p.provider.config.Catalog.Snapshot(), class, pool)
	if err != nil {
		return nil, err
	}
	supply := p.provider.supply(ctx)
	for _, each := range m.items {
		if each.allowed {
			listings = append(listings, Listing{each.Offer, m.labels(each.Plan), supply.Obstacle(&each.Offer)})
		}
	}
	return listings, nil
}

// Obstacle is CloudProvider's.
func (p *Paper) Obstacle(ctx context.Context, pod *corev1.Pod) (offer.Obstacle, error) {
	return p.provider.Obstacle(ctx, p.client, pod)
}
