package state

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
)

// Losses is a part of the state. It is safe for concurrent use.
type Losses struct{ Guarded[displacement.Losses] }

// Add records that pods have lost their node.
func (l *Losses) Add(loss displacement.Loss, now time.Time) {
	l.Lock()
	defer l.Unlock()
	l.Value = l.Value.With(loss, now)
}

// Bound records that a pod of the workload has got a node.
func (l *Losses) Bound(workload string, now time.Time) {
	l.Lock()
	defer l.Unlock()
	l.Value = l.Value.AfterBinding(workload, now)
}
