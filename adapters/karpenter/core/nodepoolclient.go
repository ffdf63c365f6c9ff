package core

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// annotationPoolHash carries the stored NodePool's hash through core's scheduler. It never reaches a NodeClaim.
const annotationPoolHash = v1alpha2.Group + "/stored-nodepool-hash"

// nodePoolClient gives NodePools the taints of their NodeClass too. Core's scheduler would otherwise launch nodes
// for pods that cannot use them. Its lists, which the scheduler reads, also follow the View.
type nodePoolClient struct{ client.Client }

func (c nodePoolClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, object, options...); err != nil {
		return err
	}
	if pool, ok := object.(*karpv1.NodePool); ok {
		return c.addTaints(ctx, pool)
	}
	return nil
}

func (c nodePoolClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	pools, ok := list.(*karpv1.NodePoolList)
	if !ok {
		return nil
	}
	view := ViewOf(ctx)
	if view.OnlyPool != "" {
		pools.Items = slices.DeleteFunc(pools.Items, func(pool karpv1.NodePool) bool { return pool.Name != view.OnlyPool })
	}
	for i := range pools.Items {
		if view.IgnorePoolLimits && nodepool.SettingsOf(&pools.Items[i]).PackForPrice {
			pools.Items[i].Spec.Limits = nil
		}
		if err := c.addTaints(ctx, &pools.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

// addTaints changes no slice or map in place, because the cache may share them.
func (c nodePoolClient) addTaints(ctx context.Context, pool *karpv1.NodePool) error {
	template := &pool.Spec.Template
	if !kube.IsOurs(template.Spec.NodeClassRef) || pool.Spec.Replicas != nil {
		return nil
	}
	var class v1alpha2.UpCloudNodeClass
	if err := c.Client.Get(ctx, client.ObjectKey{Name: template.Spec.NodeClassRef.Name}, &class, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	if missing := nodeclass.TaintsMissingFrom(pool, &class); len(missing) > 0 {
		template.Annotations = labels.Merge(template.Annotations, labels.Set{annotationPoolHash: pool.Hash()})
		template.Spec.Taints = slices.Concat(template.Spec.Taints, missing)
	}
	return nil
}

// restorePoolHash keeps the added taints from making the NodeClaim drift.
func restorePoolHash(claim *corescheduling.NodeClaim) {
	if hash, found := claim.Annotations[annotationPoolHash]; found {
		Annotate(claim, karpv1.NodePoolHashAnnotationKey, hash)
		delete(claim.Annotations, annotationPoolHash)
	}
}
