package provisioning

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// CanLaunchStatic returns the check that holds a static NodePool back while it has no available plan. It says why the NodePool waits.
func CanLaunchStatic(instanceTypes *instancetype.Provider, purchases *purchase.Tracker, recorder events.Recorder) core.CanLaunchStatic {
	return func(ctx context.Context, pool *karpv1.NodePool, nodes int) bool {
		// A wasted server is counted before the next one is bought.
		if err := purchases.ReviewPool(ctx, pool.Name); err != nil {
			log.FromContext(ctx).Error(err, "failed reviewing the purchases of a static NodePool, will retry")
			return false
		}
		set, err := instanceTypes.ForNodePool(ctx, pool)
		if err != nil {
			return false // The NodeClass's status reports the cause.
		}
		availability := instanceTypes.AvailabilityIn(core.WithView(ctx, core.View{SpendLimits: true, Repairs: spend.RepairsOwnPool}), pool, set)
		obstacle, available := set.Obstacle(availability, instancetype.AnyPlan)
		if !available && int64(nodes) < *pool.Spec.Replicas {
			cause := cmp.Or(obstacle.Message, "its UpCloudNodeClass offers no plan that it allows")
			message := fmt.Sprintf("NodePool %s has %d of %d replicas, and waits: %s", pool.Name, nodes, *pool.Spec.Replicas, cause)
			recorder.Publish(kube.Warning(pool, "NoPlanAvailable", message))
			instanceTypes.RecheckQuota(ctx, obstacle.Reason)
		}
		return available
	}
}
