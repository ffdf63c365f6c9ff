package karpenter

import (
	"context"
	"slices"

	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// headroom wraps a method that must launch a replacement before it removes a
// node, and says when quota or stock leaves no room for both.
type headroom struct {
	passThrough
	scene
}

func (h headroom) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	// For a static pool core would make, again and again, a claim that cannot launch.
	possible := slices.DeleteFunc(slices.Clone(candidates), func(c *disruption.Candidate) bool {
		return c.OwnedByStaticNodePool() && c.RepairPolicyResult.Action != cloudprovider.RebootNode && h.lacks(ctx, c, anyPlan)
	})
	commands, err := h.Method.ComputeCommands(ctx, budgets, possible...)
	if err == nil && len(commands) == 0 {
		for _, c := range possible {
			if size := sizeOf(c.PodRequests()); budgets[c.NodePool.Name] > 0 {
				h.lacks(ctx, c, func(each *item) bool { return sizeOf(each.available.Allocatable()).Holds(size) })
			}
		}
	}
	return commands, err
}

// lacks reports, and tells the claim, that none of the wanted plans can be had.
func (h headroom) lacks(ctx context.Context, c *disruption.Candidate, wanted func(*item) bool) bool {
	m, err := h.provider.menuOf(ctx, c.NodePool)
	if err != nil {
		return false
	}
	obstacle, _ := m.obstacle(h.provider.supply(ctx), wanted)
	if obstacle.Cause != "" {
		h.recorder.Publish(noHeadroom(c.NodeClaim, obstacle))
		h.provider.recheck(ctx, obstacle)
	}
	return obstacle.Cause != ""
}
