package karpenter

import (
	"context"
	"io"
	"path"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Simulator is the real CloudProvider over objects in memory. It has no launcher, and so cannot create a server.
type Simulator struct {
	provider *CloudProvider
	client   client.Client
}

type discardEvents struct{}

func (discardEvents) Publish(...events.Event) {}

// NewSimulator takes NodePools, NodeClasses, DaemonSets, LimitRanges and Namespaces, with no two of one kind and name.
// It treats every NodePool and NodeClass as Ready. It also takes volumes, and Nodes that Karpenter does not manage with their pods.
func NewSimulator(known *catalog.Catalog, objects ...client.Object) *Simulator {
	SetGlobals()
	// The default converter parses all of Kubernetes' schemas for server-side apply, which takes longer than a small estimate.
	builder := fake.NewClientBuilder().WithTypeConverters(managedfields.NewDeducedTypeConverter())
	builder.WithIndex(&corev1.Pod{}, "spec.nodeName", func(object client.Object) []string {
		pod, _ := object.(*corev1.Pod)
		return []string{pod.Spec.NodeName}
	})
	for _, object := range objects {
		stored, _ := object.DeepCopyObject().(client.Object)
		stored.SetUID(types.UID(path.Join(stored.GetNamespace(), stored.GetName())))
		stored.SetResourceVersion("")
		stored.SetManagedFields(nil)
		stored.SetDeletionTimestamp(nil)
		if conditioned, ok := stored.(status.Object); ok {
			conditioned.SetConditions(nil)
			conditioned.StatusConditions().SetTrue(status.ConditionReady)
		}
		builder.WithObjects(stored)
	}
	kubeClient := builder.Build()
	return &Simulator{NewCloudProvider(Config{Client: kubeClient, Recorder: discardEvents{}, Catalog: known, Pauses: launch.NewPauses()}), kubeClient}
}

// UseSpending makes Obstacle take account of what a running controller has stored.
func (s *Simulator) UseSpending(stored spending.Stored) {
	s.provider.instanceTypes.Ledger = stored.Ledger
	s.provider.instanceTypes.Breaker = stored.Breaker
}

// WithDefaultOptions adds core's options to a context. Core's code panics without them.
func WithDefaultOptions(ctx context.Context) (context.Context, error) {
	parsed, flags := coreFlags(io.Discard)
	return options.ToContext(ctx, parsed), parsed.Parse(flags)
}

// Listing is one plan as a NodePool would launch it.
type Listing struct {
	offer.Offer

	Labels   map[string]string
	Obstacle offer.Obstacle
}

// Listings returns the plans that a NodePool allows, cheapest first. The NodePool need not be one of the Simulator's.
func (s *Simulator) Listings(ctx context.Context, pool *karpv1.NodePool) (listings []Listing, _ error) {
	instanceTypes := s.provider.instanceTypes
	class, err := instanceTypes.NodeClass(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	set, err := instancetype.NewSet(s.provider.config.Catalog.Snapshot(), class, pool)
	if err != nil {
		return nil, err
	}
	availability := instanceTypes.Availability(ctx)
	for _, entry := range set.Entries {
		if entry.Allowed {
			listings = append(listings, Listing{entry.Offer, set.Labels(entry.Plan), availability.Obstacle(&entry.Offer)})
		}
	}
	return listings, nil
}

// Obstacle is the same as CloudProvider.Obstacle.
func (s *Simulator) Obstacle(ctx context.Context, pod *corev1.Pod) (offer.Obstacle, error) {
	return s.provider.Obstacle(ctx, s.client, pod)
}
