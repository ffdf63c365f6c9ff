// Package check runs interruption handling and garbage collection while this replica is the leader.
package check

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
)

// Controller repeats the fleet check, and publishes its events.
type Controller struct {
	checker  *fleetcheck.Checker
	client   client.Reader
	recorder events.Recorder
}

// NewController returns a Controller.
func NewController(checker *fleetcheck.Checker, cached client.Reader, recorder events.Recorder) *Controller {
	return &Controller{checker, cached, recorder}
}

// Register implements Karpenter's controller interface.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.NonSlidingUntilWithContext(ctx, c.check, c.checker.Interval())
		return nil
	}))
}

func (c *Controller) check(ctx context.Context) {
	found, err := c.checker.Check(ctx)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "failed interruption check or garbage collection, will retry")
	}
	for _, each := range found {
		c.publish(ctx, each)
	}
}

// publish puts the event on every NodeClass, because an orphan has no object of its own.
func (c *Controller) publish(ctx context.Context, found fleetcheck.Event) {
	log.FromContext(ctx).Info(found.Message, "reason", found.Reason)
	var classes v1alpha2.UpCloudNodeClassList
	if err := c.client.List(ctx, &classes); err != nil {
		log.FromContext(ctx).Error(err, "failed listing nodeclasses, the event is only logged")
	}
	eventType := corev1.EventTypeNormal
	if found.Warning {
		eventType = corev1.EventTypeWarning
	}
	for i := range classes.Items {
		class := &classes.Items[i]
		c.recorder.Publish(events.Event{
			InvolvedObject: class, Type: eventType, Reason: found.Reason, Message: found.Message, DedupeValues: []string{string(class.UID), found.Message},
		})
	}
}
