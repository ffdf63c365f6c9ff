package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
)

// ClassVersion identifies one generation of one NodeClass.
type ClassVersion struct {
	UID        string
	Generation int64
}

// Scope limits a plan's back-off to this version.
func (v ClassVersion) Scope() catalog.Scope {
	return catalog.Scope(fmt.Sprint(v.UID, "/", v.Generation))
}

// Pause is why, and until when, a NodeClass launches nothing.
type Pause struct {
	backoff.Wait

	Message string
}

// Pauses is the launch back-off of each NodeClass. It keeps failing launches from
// repeating in a loop. Editing a NodeClass ends its pause. It is safe for concurrent use.
type Pauses struct {
	mu        sync.Mutex
	histories map[ClassVersion]launchpolicy.History
	begun     chan struct{}
}

// NewPauses returns Pauses with no NodeClass paused.
func NewPauses() *Pauses {
	return &Pauses{histories: map[ClassVersion]launchpolicy.History{}, begun: make(chan struct{}, 1)}
}

// Begin pauses the NodeClass. The cause decides for how long.
func (p *Pauses) Begin(class ClassVersion, cause backoff.Cause, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropExpired()
	p.histories[class] = p.histories[class].Paused(cause, message, time.Now())
	p.signalIfPaused(class)
}

// RecordLaunchFailure records that a NodeClaim's node failed to start. Several in a row pause the NodeClass.
func (p *Pauses) RecordLaunchFailure(class ClassVersion, claimUID, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropExpired()
	p.histories[class] = p.histories[class].NodeFailed(claimUID, message, time.Now())
	p.signalIfPaused(class)
}

// Succeed records when a node of the NodeClass became usable, which resets the count of launch failures.
func (p *Pauses) Succeed(class ClassVersion, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if history, found := p.histories[class]; found {
		p.histories[class] = history.NodeStarted(at)
	}
}

// Begun signals that some NodeClass has been paused since the last receive.
func (p *Pauses) Begun() <-chan struct{} { return p.begun }

// Active returns the pause of the NodeClass, if it is paused now.
func (p *Pauses) Active(class ClassVersion) (Pause, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	history := p.histories[class]
	if !history.Wait.Active(time.Now()) {
		return Pause{}, false
	}
	return Pause{Wait: history.Wait, Message: history.Message}, true
}

// dropExpired also removes the histories of deleted and edited NodeClasses.
func (p *Pauses) dropExpired() {
	maps.DeleteFunc(p.histories, func(_ ClassVersion, history launchpolicy.History) bool { return history.Expired(time.Now()) })
}

func (p *Pauses) signalIfPaused(class ClassVersion) {
	if !p.histories[class].Wait.Active(time.Now()) {
		return
	}
	select {
	case p.begun <- struct{}{}:
	default:
	}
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
		p.histories[ClassVersion{UID: each.UID, Generation: each.Generation}] = each.History
	}
	p.dropExpired()
	return nil
}
