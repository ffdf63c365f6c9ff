package provisioning

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
)

// SchedulerClient returns the client that a Planner and its core scheduler need.
func SchedulerClient(kubeClient client.Client) client.Client {
	return limitHidingClient{taintingClient{kubeClient}}
}

type withoutLimitsKey struct{}

// withoutLimits hides from core's scheduler the limits of the NodePools that pack for price. Packing still keeps them.
// Core counts each new node at its largest instance type, and so rejects pods that a packing has room for.
func withoutLimits(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutLimitsKey{}, true)
}

type onlyPoolKey struct{}

// onlyPool hides every other NodePool from core's scheduler.
func onlyPool(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, onlyPoolKey{}, name)
}

// limitHidingClient changes lists, which core reads. Packing reads one NodePool at a time.
type limitHidingClient struct{ client.Client }

func (c limitHidingClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	pools, ok := list.(*karpv1.NodePoolList)
	if !ok || ctx.Value(withoutLimitsKey{}) == nil {
		return nil
	}
	if name, isSet := ctx.Value(onlyPoolKey{}).(string); isSet {
		pools.Items = slices.DeleteFunc(pools.Items, func(pool karpv1.NodePool) bool { return pool.Name != name })
	}
	for i := range pools.Items {
		if nodepool.SettingsOf(&pools.Items[i]).PackForPrice {
			pools.Items[i].Spec.Limits = nil
		}
	}
	return nil
}

// limitedPools names the NodePools that have limits and pack for price.
func (p Planner) limitedPools(ctx context.Context) (sets.Set[string], error) {
	pools, err := nodepool.ListDynamic(ctx, p.Client)
	names := sets.New[string]()
	for _, pool := range pools {
		if len(pool.Spec.Limits) > 0 && nodepool.SettingsOf(pool).PackForPrice {
			names.Insert(pool.Name)
		}
	}
	return names, err
}
