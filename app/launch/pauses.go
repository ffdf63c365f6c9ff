package launch

import (
	"sync"
	"time"
)

const (
	firstPause   = time.Minute
	longestPause = 30 * time.Minute
)

// ClassVersion is one edit of one node class.
type ClassVersion struct {
	UID        string
	Generation int64
}

// Pause is why, and until when, a class launches nothing.
type Pause struct {
	// Reason is a condition reason.
	Reason  string
	Message string
	Until   time.Time

	generation int64
	length     time.Duration
}

// Pauses stops a class whose launches fail from trying in a loop. Each pause in
// a row is twice as long, and editing the class ends one.
type Pauses struct {
	mu      sync.Mutex
	byClass map[string]Pause
	begun   chan struct{}
}

// NewPauses returns a register with no class paused.
func NewPauses() *Pauses { return &Pauses{byClass: map[string]Pause{}, begun: make(chan struct{}, 1)} }

// Begin pauses the class. Failures that arrive during a pause do not lengthen it.
func (p *Pauses) Begin(class ClassVersion, reason, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	length := firstPause
	if last, ok := p.byClass[class.UID]; ok && last.generation == class.Generation {
		if time.Now().Before(last.Until) {
			return
		}
		length = min(2*last.length, longestPause)
	}
	p.byClass[class.UID] = Pause{Reason: reason, Message: message, Until: time.Now().Add(length), generation: class.Generation, length: length}
	select {
	case p.begun <- struct{}{}:
	default:
	}
}

// Begun signals that some class has been paused since the last receive.
func (p *Pauses) Begun() <-chan struct{} { return p.begun }

// Active returns the class's pause, if it is in one.
func (p *Pauses) Active(class ClassVersion) (Pause, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pause := p.byClass[class.UID]
	return pause, pause.generation == class.Generation && time.Now().Before(pause.Until)
}

// Forget clears the class's record, once it has produced a node or is gone.
func (p *Pauses) Forget(classUID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byClass, classUID)
}
