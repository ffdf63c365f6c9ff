package disruption

import (
	"context"
	"slices"

	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
)

// spotOnlyCheck keeps pods that ask for no GPU from getting a GPU server. It computes the commands again without such NodePools.
func spotOnlyCheck(instanceTypes *instancetype.Provider) check {
	return func(ctx context.Context, r round, commands []coredisruption.Command) ([]coredisruption.Command, error) {
		if len(commands) == 0 {
			return nil, nil
		}
		pools, err := instanceTypes.SpotOnlyPools(ctx)
		if err != nil {
			return nil, err
		}
		isNeedlessGPU := func(r *coredisruption.Replacement) bool {
			return slices.Contains(pools, r.NodePoolName) && !slices.ContainsFunc(r.Pods, instancetype.AsksForGPU)
		}
		if !slices.ContainsFunc(commands, func(c coredisruption.Command) bool { return slices.ContainsFunc(c.Replacements, isNeedlessGPU) }) {
			return commands, nil
		}
		view := core.ViewOf(ctx)
		view.NoSpotOnlyPools = true
		return r.compute(core.WithView(ctx, view))
	}
}
