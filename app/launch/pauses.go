package launch

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// Pauses is the launch back-off of each NodeClass. It keeps failing launches from
// repeating in a loop. Editing a NodeClass ends its pause. It is safe for concurrent use.
type Pauses struct {
	mu        sync.Mutex
	histories map[nodeclass.Version]launchpolicy.History
}

func NewPauses() *Pauses { return &Pauses{histories: map[nodeclass.Version]launchpolicy.History{}} }

// Begin pauses the NodeClass. The cause decides for how long.
func (p *Pauses) Begin(class nodeclass.Version, cause backoff.Cause, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropExpired()
	p.histories[class] = p.histories[class].Paused(cause, message, time.Now())
}

// RecordLaunchFailure records that a NodeClaim's node failed to start. Several in a row pause the NodeClass.
func (p *Pauses) RecordLaunchFailure(class nodeclass.Version, claimUID, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropExpired()
	p.histories[class] = p.histories[class].NodeFailed(claimUID, message, time.Now())
}

// Succeed records when a node of the NodeClass became usable, which resets the count of launch failures.
func (p *Pauses) Succeed(class nodeclass.Version, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if history, found := p.histories[class]; found {
		p.histories[class] = history.NodeStarted(at)
	}
}

// Active reports whether the NodeClass is paused now. The history then says why, and until when.
func (p *Pauses) Active(class nodeclass.Version) (_ launchpolicy.History, isPaused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	history := p.histories[class]
	return history, history.Active(time.Now())
}

// dropExpired also removes the histories of deleted and edited NodeClasses.
func (p *Pauses) dropExpired() {
	maps.DeleteFunc(p.histories, func(_ nodeclass.Version, history launchpolicy.History) bool { return history.Expired(time.Now()) })
}

// storedPause is the stored format of one NodeClass's history.
type storedPause struct {
	UID        string               `json:"uid"`
	Generation int64                `json:"generation"`
	History    launchpolicy.History `json:"history"`
}

// MarshalJSON returns the stored format.
func (p *Pauses) MarshalJSON() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stored := []storedPause{}
	for class, history := range p.histories {
		stored = append(stored, storedPause{UID: class.UID, Generation: class.Generation, History: history})
	}
	slices.SortFunc(stored, func(a, b storedPause) int {
		return cmp.Or(cmp.Compare(a.UID, b.UID), cmp.Compare(a.Generation, b.Generation))
	})
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored format.
func (p *Pauses) UnmarshalJSON(text []byte) error {
	var stored []storedPause
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, each := range stored {
		p.histories[nodeclass.Version{UID: each.UID, Generation: each.Generation}] = each.History
	}
	p.dropExpired()
	return nil
}
