package disruption

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// purchaseCheck refuses each command that a pause or a spend limit forbids.
type purchaseCheck struct {
	recorder      events.Recorder
	purchases     *purchase.Tracker
	instanceTypes *instancetype.Provider
}

// allows is a check. It also records on the replacements what they are bought for, and for which command.
func (p purchaseCheck) allows(ctx context.Context, r round, command *coredisruption.Command) (bool, error) {
	// Core starts its next command at once, so a removal with no replacement must also be counted now.
	for _, c := range command.Candidates {
		if err := p.purchases.ReviewDisruption(ctx, c.NodeClaim, r.method.Reason()); err != nil {
			return false, err
		}
	}
	if len(command.Replacements) == 0 {
		return true, nil
	}
	var claims []*corescheduling.NodeClaim
	stored := nodeclaim.Command{Replacements: len(command.Replacements), ConsolidationType: r.method.ConsolidationType()}
	for _, replacement := range command.Replacements {
		core.Annotate(replacement.NodeClaim, v1alpha2.AnnotationReplaces, nodeclaim.EncodeReplaces(serversOf(command.Candidates)))
		core.Annotate(replacement.NodeClaim, v1alpha2.AnnotationCommand, stored.Encode())
		claims = append(claims, replacement.NodeClaim)
	}
	if allowed, err := p.check(ctx, command.Candidates, claims); err != nil || !allowed {
		return false, err
	}
	return true, p.purchases.Record(ctx, claims)
}

// check publishes an event on each candidate that must wait.
func (p purchaseCheck) check(ctx context.Context, candidates []*coredisruption.Candidate, claims []*corescheduling.NodeClaim) (bool, error) {
	obstacle, err := p.instanceTypes.ObstacleToReplacement(ctx, claims, serversOf(candidates))
	if err != nil {
		return false, err
	}
	for _, pod := range core.PodsOf(claims) {
		obstacle = cmp.Or(obstacle, p.purchases.PauseOf(pod))
	}
	if obstacle.Reason == "" {
		return true, nil
	}
	for _, c := range candidates {
		p.recorder.Publish(replacementWaits(c.NodeClaim, obstacle))
	}
	return false, nil
}

func serversOf(candidates []*coredisruption.Candidate) []server.ID {
	return nodeclaim.Servers(lo.Map(candidates, func(c *coredisruption.Candidate, _ int) *karpv1.NodeClaim { return c.NodeClaim }))
}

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
