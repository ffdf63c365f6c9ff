package fleet

import (
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// TeardownTimes holds how long the latest teardowns of drained nodes took. It is safe for concurrent use.
// It is stored as a list of nanoseconds.
type TeardownTimes struct {
	state.Guarded[billing.Durations]
}

// Latest returns them, oldest first.
func (t *TeardownTimes) Latest() billing.Durations { return slices.Clone(t.Get()) }

func (t *TeardownTimes) add(took time.Duration) {
	t.Lock()
	defer t.Unlock()
	t.Value = t.Value.With(took.Round(time.Second))
}
