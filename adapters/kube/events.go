package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/events"
)

// Normal returns an informational event. Duplicates are dropped for a while.
func Normal(object client.Object, reason, message string) events.Event {
	return events.Event{
		InvolvedObject: object, Type: corev1.EventTypeNormal, Reason: reason, Message: message,
		DedupeValues: []string{string(object.GetUID()), message},
	}
}

// Warning returns an event that needs action. Duplicates are dropped for a while.
func Warning(object client.Object, reason, message string) events.Event {
	warning := Normal(object, reason, message)
	warning.Type = corev1.EventTypeWarning
	return warning
}

// FleetEvents implements ports.Events. It logs each event, and puts it on every NodeClass.
type FleetEvents struct {
	client   client.Reader
	recorder events.Recorder
}

func NewFleetEvents(cached client.Reader, recorder events.Recorder) FleetEvents {
	return FleetEvents{cached, recorder}
}

// Normal implements ports.Events.
func (e FleetEvents) Normal(ctx context.Context, reason, format string, args ...any) {
	e.publish(ctx, Normal, reason, fmt.Sprintf(format, args...))
}

// Warning implements ports.Events.
func (e FleetEvents) Warning(ctx context.Context, reason, format string, args ...any) {
	e.publish(ctx, Warning, reason, fmt.Sprintf(format, args...))
}

func (e FleetEvents) publish(ctx context.Context, newEvent func(client.Object, string, string) events.Event, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	classes, err := ListNodeClasses(ctx, e.client)
	if err != nil {
		log.FromContext(ctx).Error(err, "failed listing nodeclasses, the event is only logged")
	}
	for _, class := range classes {
		e.recorder.Publish(newEvent(class, reason, message))
	}
}
