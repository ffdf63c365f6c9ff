package protection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

func TestWhichLandingsKeepAMoveFromStarting(t *testing.T) {
	for landing, want := range map[protection.Landing]struct{ price, drift protection.Cause }{
		{}:                                    {},
		{MayPart: "a"}:                        {protection.SharedNode, protection.SharedNode},
		{Crowds: "a"}:                         {protection.LessSpread, protection.LessSpread},
		{MayCrowd: "a"}:                       {},
		{MayCrowd: "a", Backlog: "b"}:         {protection.LessSpread, protection.LessSpread},
		{MayCrowd: "a", NeedsPlacement: true}: {price: protection.LessSpread},
		{Backlog: "b"}:                        {},
		{IsUnreserved: true}:                  {},
		{IsUnreserved: true, Backlog: "b"}:    {protection.Backlog, protection.Backlog},
	} {
		assert.Equal(t, want.price, landing.Blocker(protection.Price).Cause, "%+v", landing)
		assert.Equal(t, want.drift, landing.Blocker(protection.Replacement).Cause, "%+v", landing)
	}
}

func TestASpreadIsWorseOnlyBeyondWhatWasAskedForAndWhatWas(t *testing.T) {
	assert.True(t, protection.Spread{Wanted: 1, Present: 1}.IsWorseWith(2))
	assert.False(t, protection.Spread{Wanted: 2, Present: 1}.IsWorseWith(2))
	assert.False(t, protection.Spread{Wanted: 1, Present: 3}.IsWorseWith(3))
}
