package garbagecollection

import (
	"cmp"
	"encoding/json"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// orphanTimers is when a server was first seen without a NodeClaim, and when its deletion began. Its JSON is a stored format.
type orphanTimers struct {
	FirstSeen     time.Time `json:"firstSeen"`
	DeletionBegan time.Time `json:"deletionBegan,omitzero"`
}

// Timers holds the timers of each orphaned server. It is safe for concurrent use, and the zero value is ready to use.
type Timers struct {
	mu       sync.Mutex
	byServer map[server.ID]orphanTimers
}

// track starts a timer for each new orphan, and drops those of all other servers. It returns when each was first seen.
func (t *Timers) track(orphans []server.Server) map[server.ID]time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	previous := t.byServer
	t.byServer = map[server.ID]orphanTimers{}
	firstSeen := map[server.ID]time.Time{}
	for _, s := range orphans {
		timers := previous[s.ID]
		timers.FirstSeen = cmp.Or(timers.FirstSeen, time.Now())
		t.byServer[s.ID] = timers
		firstSeen[s.ID] = timers.FirstSeen
	}
	return firstSeen
}

// beginDeletion returns when it was first called for the server.
func (t *Timers) beginDeletion(id server.ID) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	timers := t.byServer[id]
	timers.DeletionBegan = cmp.Or(timers.DeletionBegan, time.Now())
	t.byServer[id] = timers
	return timers.DeletionBegan
}

// MarshalJSON returns the stored format.
func (t *Timers) MarshalJSON() ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return json.Marshal(t.byServer)
}

// UnmarshalJSON reads the stored format.
func (t *Timers) UnmarshalJSON(text []byte) error {
	var stored map[server.ID]orphanTimers
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byServer = stored
	return nil
}
