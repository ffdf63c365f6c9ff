package disruption

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
)

// moveCheck puts core's consolidation through the check that the moves of rebalancing pass.
type moveCheck struct {
	check    rebalancing.MoveCheck
	recorder events.Recorder
}

// split sets apart the nodes whose pods are not worth moving. Removing an empty node moves none.
func (m moveCheck) split(ctx context.Context, r round, all []*coredisruption.Candidate) (passed, refused []*coredisruption.Candidate, _ error) {
	if r.method.Reason() == karpv1.DisruptionReasonEmpty {
		return all, nil, nil
	}
	refusals, err := m.check.RefusalsOfRemoval(ctx, all)
	for _, c := range all {
		refusal, isRefused := refusals[c.Name()]
		if !isRefused {
			passed = append(passed, c)
			continue
		}
		refused = append(refused, c)
		// Nobody expects a well-used node to be removed for price.
		if !isWellUsed(c) {
			m.recorder.Publish(notWorthMoving(c.NodeClaim, refusal))
		}
	}
	return passed, refused, err
}

// candidates is a filter.
func (m moveCheck) candidates(ctx context.Context, r round) ([]*coredisruption.Candidate, error) {
	passed, _, err := m.split(ctx, r, r.candidates)
	return passed, err
}

// allows is a check.
func (m moveCheck) allows(ctx context.Context, _ round, command *coredisruption.Command) (bool, error) {
	refusal, err := m.check.Refusal(ctx, command)
	if refusal != "" {
		for _, c := range command.Candidates {
			m.recorder.Publish(notWorthMoving(c.NodeClaim, refusal))
		}
	}
	return refusal == "", err
}
