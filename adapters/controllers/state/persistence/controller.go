// Package persistence restores the controller's state when it becomes the leader, and then keeps saving it.
package persistence

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

const (
	// interval is the most that a crash can lose.
	interval = time.Second
	// deniedInterval is how often a controller that lacks the right tries again.
	deniedInterval = time.Minute
	// finalSaveTimeout bounds the save at shutdown.
	finalSaveTimeout = 3 * time.Second
)

// controller runs only in the leader.
type controller struct {
	persister *state.Persister
	restored  chan struct{}
}

// Start implements manager.Runnable.
func (c *controller) Start(ctx context.Context) error {
	if err := wait.PollUntilContextCancel(ctx, interval, true, c.restore); err != nil {
		return nil // The manager is stopping.
	}
	close(c.restored)
	c.keepSaving(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
	defer cancel()
	if err := c.persister.Save(ctx); err != nil && !errors.Is(err, fault.Denied) {
		log.FromContext(ctx).Error(err, "failed saving the state at shutdown")
	}
	return nil
}

// restore reports whether it is done.
func (c *controller) restore(ctx context.Context) (bool, error) {
	switch err := c.persister.Restore(ctx); {
	case errors.Is(err, state.ErrDamaged):
		log.FromContext(ctx).Error(err, "failed restoring part of the state")
	case err != nil && !errors.Is(err, fault.Denied):
		log.FromContext(ctx).Error(err, "failed restoring the state, will retry")
		return false, nil
	}
	return true, nil
}

// keepSaving logs only the first of a row of failures.
func (c *controller) keepSaving(ctx context.Context) {
	var last error
	for {
		err := c.persister.Save(ctx)
		if err != nil && last == nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "failed saving the state, will retry; until then a restart ends pauses, and nothing is launched under a spend limit")
		}
		last = err
		delay := interval
		if errors.Is(err, fault.Denied) {
			delay = deniedInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// WithState adds the controller that restores and saves the state.
// Whatever is added to the returned manager, and runs in the leader, starts only after the restore.
func WithState(m manager.Manager, persister *state.Persister) (manager.Manager, error) {
	restored := make(chan struct{})
	return waitingManager{Manager: m, restored: restored}, m.Add(&controller{persister: persister, restored: restored})
}

type waitingManager struct {
	manager.Manager
	restored <-chan struct{}
}

// Add follows controller-runtime, where a runnable needs the lease unless it says otherwise.
func (m waitingManager) Add(runnable manager.Runnable) error {
	if elected, ok := runnable.(manager.LeaderElectionRunnable); ok && !elected.NeedLeaderElection() {
		return m.Manager.Add(runnable)
	}
	return m.Manager.Add(waitingRunnable{Runnable: runnable, restored: m.restored})
}

type waitingRunnable struct {
	manager.Runnable
	restored <-chan struct{}
}

func (waitingRunnable) NeedLeaderElection() bool { return true }

// Warmup lets a controller fill its cache before the process is the leader.
func (r waitingRunnable) Warmup(ctx context.Context) error {
	if controller, ok := r.Runnable.(interface{ Warmup(context.Context) error }); ok {
		return controller.Warmup(ctx)
	}
	return nil
}

func (r waitingRunnable) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-r.restored:
	}
	// With a context that has ended, this stops what Warmup has started.
	return r.Runnable.Start(ctx)
}
