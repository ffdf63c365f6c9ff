package validate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
)

// Simulate returns a cluster with the NodePools, the NodeClasses and these other objects. It adds
// a default NodeClass for each one that a NodePool refers to and the documents lack.
// If two objects have the same name, the last is kept, as with kubectl apply.
func (o *Objects) Simulate(ctx context.Context, source *prices.Source, others ...client.Object) (*simulation.Cluster, error) {
	pools := map[string]client.Object{}
	classes := map[string]*v1alpha2.UpCloudNodeClass{}
	for _, pool := range o.Pools {
		name := pool.Spec.Template.Spec.NodeClassRef.Name
		classes[name] = &v1alpha2.UpCloudNodeClass{}
		classes[name].Name = name
		pools[pool.Name] = pool.InZoneOf(source)
	}
	objects := slices.Collect(maps.Values(pools))
	for _, class := range o.Classes {
		classes[class.Name] = class.DeepCopy()
	}
	for _, class := range classes {
		class.Status.Template = &v1alpha2.Template{UUID: string(prices.Template.ID), Size: prices.Template.SizeGB}
		objects = append(objects, class)
	}
	objects = slices.DeleteFunc(objects, func(object client.Object) bool { return object.GetName() == "" })
	return simulation.NewOffline(ctx, source.Catalog, spending.NothingStored(), append(objects, others...))
}

// InZoneOf returns the NodePool without its zone and region requirements, unless the cluster's zone is known.
func (p Pool) InZoneOf(source *prices.Source) *karpv1.NodePool {
	pool := p.DeepCopy()
	pool.Spec.Template.Spec.Requirements = slices.DeleteFunc(pool.Spec.Template.Spec.Requirements, func(r requirement) bool {
		return !source.OfCluster && slices.Contains([]string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}, cmp.Or(karpv1.NormalizedLabels[r.Key], r.Key))
	})
	return pool
}
