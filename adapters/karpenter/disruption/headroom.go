package disruption

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// headroom is for the methods that launch a replacement before they remove a node. It reports when quota or capacity is not enough for both.
type headroom struct {
	instanceTypes *instancetype.Provider
	recorder      events.Recorder
}

// allowsStatic is a filter. For a static NodePool, core would create a NodeClaim that cannot launch, again and again.
func (h headroom) allowsStatic(ctx context.Context, _ round, c *coredisruption.Candidate) bool {
	if !c.OwnedByStaticNodePool() || c.RepairPolicyResult.Action == cloudprovider.RebootNode {
		return true
	}
	obstacle := h.obstacle(ctx, c, instancetype.AnyPlan)
	if obstacle.Reason != "" {
		h.publish(ctx, c, obstacle)
	}
	return obstacle.Reason == ""
}

// report is a check that refuses nothing. It says why a method has found no command.
func (h headroom) report(ctx context.Context, r round, commands []coredisruption.Command) ([]coredisruption.Command, error) {
	if len(commands) > 0 {
		return commands, nil
	}
	for _, c := range r.candidates {
		requested := instancetype.Size(c.PodRequests())
		fits := func(entry *instancetype.Entry) bool {
			return instancetype.Size(entry.InstanceType.Allocatable()).Holds(requested)
		}
		if obstacle := h.obstacle(ctx, c, fits); obstacle.Reason != "" && r.budgets[c.NodePool.Name] > 0 {
			h.publish(ctx, c, obstacle)
		}
	}
	return nil, nil
}

// obstacle says why no plan that matches is available. It is the zero value if one is.
func (h headroom) obstacle(ctx context.Context, c *coredisruption.Candidate, matches func(*instancetype.Entry) bool) offer.Obstacle {
	set, err := h.instanceTypes.ForNodePool(ctx, c.NodePool)
	if err != nil {
		log.FromContext(ctx).Error(err, "failed checking for headroom", "NodePool", c.NodePool.Name)
		return offer.Obstacle{}
	}
	obstacle, _ := set.Obstacle(h.instanceTypes.AvailabilityIn(ctx, c.NodePool, set), matches)
	return obstacle
}

func (h headroom) publish(ctx context.Context, c *coredisruption.Candidate, obstacle offer.Obstacle) {
	h.recorder.Publish(noHeadroom(c.NodeClaim, obstacle))
	h.instanceTypes.RecheckQuota(ctx, obstacle.Reason)
}
