package persistence

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
)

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
