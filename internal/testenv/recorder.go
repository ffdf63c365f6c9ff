package testenv

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"
)

// Recorder keeps the events that are published to it. The zero value is ready to use.
type Recorder struct {
	mu        sync.Mutex
	published []events.Event
}

// Publish implements Karpenter's events.Recorder.
func (r *Recorder) Publish(published ...events.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.published = append(r.published, published...)
}

// Messages returns the message of each event with this reason.
func (r *Recorder) Messages(reason string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var messages []string
	for _, event := range r.published {
		if event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// Events is ports.Events in memory. It holds the reasons.
type Events []string

// Normal implements ports.Events.
func (e *Events) Normal(_ context.Context, reason, _ string, _ ...any) { *e = append(*e, reason) }

// Warning implements ports.Events.
func (e *Events) Warning(_ context.Context, reason, _ string, _ ...any) { *e = append(*e, reason) }

// About returns the UID of the object of each event that has this reason.
func (r *Recorder) About(reason string) (uids []types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.published {
		if object, ok := event.InvolvedObject.(client.Object); ok && event.Reason == reason {
			uids = append(uids, object.GetUID())
		}
	}
	return uids
}
