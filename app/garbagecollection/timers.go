package garbagecollection

import (
	"cmp"
	"maps"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// orphanTimers is when a server was first seen without a NodeClaim, and when its deletion began. Its JSON is a stored format.
type orphanTimers struct {
	FirstSeen     time.Time `json:"firstSeen"`
	DeletionBegan time.Time `json:"deletionBegan,omitzero"`
}

// Timers holds the timers of each orphaned server. It is safe for concurrent use, and the zero value is ready to use.
type Timers struct {
	state.Guarded[map[server.ID]orphanTimers]
}

// track starts a timer for each new orphan, and drops those of all other servers. It returns a copy of the timers.
func (t *Timers) track(orphans []server.Server) map[server.ID]orphanTimers {
	t.Lock()
	defer t.Unlock()
	previous := t.Value
	t.Value = map[server.ID]orphanTimers{}
	for _, s := range orphans {
		timers := previous[s.ID]
		timers.FirstSeen = cmp.Or(timers.FirstSeen, time.Now())
		t.Value[s.ID] = timers
	}
	return maps.Clone(t.Value)
}

// beginDeletion returns when it was first called for the server.
func (t *Timers) beginDeletion(id server.ID) time.Time {
	t.Lock()
	defer t.Unlock()
	timers := t.Value[id]
	timers.DeletionBegan = cmp.Or(timers.DeletionBegan, time.Now())
	t.Value[id] = timers
	return timers.DeletionBegan
}
