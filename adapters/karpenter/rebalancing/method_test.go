package rebalancing_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// schedule holds every node until this time.
type schedule struct{ paidUntil time.Time }

func (schedule) NextRemoval() time.Time { return time.Time{} }

func (s schedule) Windows(_ context.Context, all []*coredisruption.Candidate) (rebalancing.Windows, error) {
	windows := map[*coredisruption.Candidate]billing.Window{}
	for _, c := range all {
		node := billing.Node{PaidFrom: s.paidUntil.Add(-time.Hour)}
		windows[c] = billing.Window{Node: node, Opens: s.paidUntil.Add(-8 * time.Minute), PaidUntil: s.paidUntil}
	}
	return windows, nil
}

// noWait skips the wait before a validation.
type noWait struct{ clock.Clock }

func (noWait) After(time.Duration) <-chan time.Time { return time.After(0) }

func finderOf(env *coretest.Environment) *rebalancing.Finder {
	return rebalancing.NewFinder(env.Stack, env.Planner(provisioning.NoRefusals), env.Snapshots, rebalancing.NewMoveCheck(env.Clock, env.Stack, env.LoadReader()))
}

func TestANodeIsMovedOnlyNearTheEndOfItsPaidHour(t *testing.T) {
	for left, moves := range map[time.Duration]int{6 * time.Minute: 1, 50 * time.Minute: 0} {
		env := coretest.New(t)
		env.AddOversizedNode("large", time.Hour-left)
		hold := billing.Hold(billing.Hour)
		running := rebalancing.NewMoves(env.Clock, env.Client, env.Recorder, &testenv.Meter{}, env.Stack, env.Catalog, hold)

		commands := env.Disrupt(rebalancing.NewMethod(noWait{env.Clock}, env.Stack, finderOf(env), running, schedule{env.Clock.Now().Add(left)}, hold))

		assert.Len(t, commands, moves, left)
	}
}

func TestAPreviewFindsTheMoveAtAnyTimeAndItSaves(t *testing.T) {
	env := coretest.New(t)
	claim := env.AddOversizedNode("large", time.Minute)

	commands := env.Disrupt(rebalancing.NewPreviewMethod(finderOf(env), billing.Hold(billing.Hour)))

	require.Len(t, commands, 1)
	assert.Positive(t, commands[0].EstimatedSavings())
	from, to := rebalancing.Describe(commands[0])
	assert.Equal(t, "1 × "+claim.Labels[corev1.LabelInstanceTypeStable], from)
	assert.Regexp(t, `^\d+ × STARTER-`, to)
}

func TestANodeWithALocalVolumeIsNeverMoved(t *testing.T) {
	env := coretest.New(t)
	env.Pool.Annotations = map[string]string{v1alpha2.AnnotationProtectWorkloads: "false"}
	env.Update(env.Pool)
	env.AddOversizedNode("large", time.Minute)
	env.Create(testenv.LocalVolume("large"))

	assert.Empty(t, env.Disrupt(rebalancing.NewPreviewMethod(finderOf(env), 0)))
}
